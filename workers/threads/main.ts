// Where a thread of the pool starts.
import { runBundle } from '../bundles';

runBundle('tasks');
