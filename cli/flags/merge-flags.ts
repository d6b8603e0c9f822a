import { EXPORT_GROUPS } from './export-flags';
import { type FlagGroup, honoured, ignored } from './flag';

const NO_CLASS =
  "Decant runs no Java. Where it did not write the files, give the class's columns and delimiters as flags.";
const { 'null-string': _text, 'null-non-string': _other, ...outputFlags } = EXPORT_GROUPS.exportOutput.flags;

/** The groups of the flag table that only `merge` has. */
// biome-ignore format: one flag to a line
export const MERGE_GROUPS = {
  merge: { title: 'What to merge', flags: {
    'new-data': honoured('path', 'The directory whose rows win.', { fields: ['source.newer'] }),
    onto: honoured('path', 'The directory whose rows give way.', { fields: ['source.older'] }),
    'merge-key': honoured('a,b', 'The columns by which rows are matched.', { fields: ['source.key'] }),
    columns: honoured('a,b', 'What each field is, in text files that Decant did not write.', { fields: ['source.columns'] }),
    'target-dir': honoured('path', 'The directory to write.', { fields: ['destination.dir'] }),
    'delete-target-dir': honoured(undefined, 'Replace it, once the new data is whole. It may then be the --onto directory.', { fields: ['destination.ifExists', 'destination.ifExists: replace'] }),
    'num-mappers': honoured('n', 'Files that are read or written at once. 4 by default.', { letter: 'm', fields: ['parallelism'] }),
    'class-name': ignored('name', NO_CLASS),
    'jar-file': ignored('file', NO_CLASS),
  } },
  mergeOutput: { title: 'Output flags', flags: outputFlags },
} satisfies Record<string, FlagGroup>;
