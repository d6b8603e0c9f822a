import type { HadoopConfig } from '../../stores/hadoop/config';
import { bearsOnS3 } from '../../stores/open-store';
import { usageError } from '../usage-error';

/** Properties are not part of a job, since they may hold keys. To drop one in silence could send data elsewhere. */
export function refuseUnsentProperties(properties: HadoopConfig): void {
  const key = Object.keys(properties).find((each) => properties[each] && bearsOnS3(each));
  if (key) throw usageError(`The property ${key} would not reach the worker. Move it to the worker's core-site.xml.`);
}

export function refuseUnsavedProperties(given: string[] = [], saved: string[] = []): void {
  const keys = given.filter((each) => !saved.includes(each)).map((each) => each.replace(/\s*=.*/s, '').trim());
  const key = keys.find(bearsOnS3);
  if (key) throw usageError(`The property ${key} cannot be saved. Move it to core-site.xml or a -conf file.`);
}
