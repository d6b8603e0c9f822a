// Where a thread of the pool starts.
import { requireBundled } from '../bundle';

requireBundled('dist/workers/threads/serve-tasks.js');
