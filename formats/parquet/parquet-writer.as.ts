export { allocate, measureBytes, packBits, putBytes, putNumbers, release } from './page-values.as';
