export const SUCCESS_FILE = '_SUCCESS';

/** What a claim keeps while it works. It all goes when the run ends, or when the next one sweeps. */
export class WorkFolder {
  /** One file for each attempt at a split. */
  readonly staged: string;
  /** The splits of a large plan, and what came of them. */
  readonly pages: string;
  /** The winning files alone, where Hive is to read them. */
  readonly input: string;
  /** In an object store, the uploads that stand in for renames. */
  readonly uploads: string;

  constructor(readonly path: string) {
    this.staged = `${path}/staged`;
    this.pages = `${path}/pages`;
    this.input = `${path}/input`;
    this.uploads = `${path}/uploads`;
  }

  commitFolders(name: string): { incoming: string; retiring: string; retired: string } {
    const folder = `${this.path}/${name}`;
    return { incoming: `${folder}/incoming`, retiring: `${folder}/retiring`, retired: `${folder}/retired` };
  }
}
