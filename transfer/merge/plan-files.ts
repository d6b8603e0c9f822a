const SMALL_BYTES = 32 * 2 ** 20;
/** So many small files may stand unchanged, which spares most merges the work of joining them. */
const SMALL_FILES_TOLERATED = 8;

export interface FileToPlace {
  bytes: number;
  /** Files with the same shape have the same columns, and can be joined. */
  shape: string;
  /** The rows that it has, and those of them that a newer row replaces. */
  rows: number;
  superseded: number;
  /** Whether it is in the target already, with the columns and types that it should have. */
  isInPlace: boolean;
}

/** The files to publish, each as the candidates whose rows it gets. A candidate in none stays, or has no row left. */
export function planFiles<T extends FileToPlace>(candidates: T[]): T[][] {
  const surviving = candidates.filter(({ rows, superseded }) => rows > superseded);
  const isSmall = ({ bytes }: T): boolean => bytes < SMALL_BYTES;
  const canStay = ({ isInPlace, superseded }: T): boolean => isInPlace && superseded === 0;
  const isCrowded = surviving.filter((each) => canStay(each) && isSmall(each)).length >= SMALL_FILES_TOLERATED;

  const files: T[][] = [];
  const filling = new Map<string, { sources: T[]; bytes: number }>();
  for (const candidate of surviving) {
    if (canStay(candidate) && !(isCrowded && isSmall(candidate))) continue;
    if (!isSmall(candidate)) {
      files.push([candidate]);
      continue;
    }
    let file = filling.get(candidate.shape);
    if (!file || file.bytes >= SMALL_BYTES) {
      file = { sources: [], bytes: 0 };
      filling.set(candidate.shape, file);
      files.push(file.sources);
    }
    file.sources.push(candidate);
    file.bytes += candidate.bytes;
  }
  return files.filter((sources) => sources.length > 1 || !sources.every(canStay));
}
