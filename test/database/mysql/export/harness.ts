import { createTestDatabase } from '../../../support/mysql';
import { type SceneConfig, useExportScene } from '../../contract/export-scene';

export { type Files, lines } from '../../contract/export-scene';

/** The contract's scene, with a session that speaks MySQL's own SQL and gives typed values. */
export function useExports(config?: SceneConfig) {
  return useExportScene('mysql', config, () => createTestDatabase());
}
