// Partition folders such as `day=2024-03-09`, as Hive names them and as Spark and others do after it.

export const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__';

/** Such as `day=a%2Fb`, as Hive names it. */
export function partitionFolder(key: string, value: string): string {
  const escaped = (part: string): string =>
    part.replace(/[^ -~\u0080-\uffff]|["#%'*/:=?\\{[\]^]/g, (character) => {
      return `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
    });
  return `${escaped(key)}=${escaped(value)}`;
}

export function valueOfFolder(folder: string): string {
  return folder
    .replace(/^[^=]*=/, '')
    .replace(/(%[\dA-F]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}
