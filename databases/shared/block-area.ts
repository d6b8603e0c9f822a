// How a decoder lays out the area that a sink leaves to it. Both languages import this file.
import { BLOCK_BYTES } from '../../bytes/cells';

const PART_BYTES = BLOCK_BYTES / 2;

/** The server's bytes. A decoder may read far past a damaged row before it notices, so the other parts follow. */
export const WIRE = 0;
export const CELLS = WIRE + BLOCK_BYTES;
/** A word for each row, and one more: how far into `WIRE` its message starts. */
export const ROW_STARTS = CELLS + BLOCK_BYTES;
/** A byte for each column, which means what the driver likes. */
export const TYPES = ROW_STARTS + PART_BYTES;
/** A count, and then that many of `ZoneClock.plainPeriods`, as doubles. */
export const PERIODS = TYPES + PART_BYTES / 2;
/** For values that the decoder has to spell. */
export const SCRATCH = TYPES + PART_BYTES;
export const SCRATCH_END = SCRATCH + PART_BYTES;
