export { allocate, packBits, putBytes, putNumbers, release } from './page-values.as';
