// Where a thread of the pool starts.
import { runBundle } from '../built-files';

runBundle('tasks');
