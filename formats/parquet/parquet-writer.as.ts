export { byteBounds, floatBounds, integerBounds } from './bounds.as';
export { lookUp } from './dictionary.as';
export { allocate, packBits, putBytes, putNumbers, release } from './page-values.as';
export { putLevels, putRuns } from './runs.as';
export { snappyLiteral, snappyNumbers, snappyStrings } from './snappy.as';
