import { honoured } from './flag';

// biome-ignore format: one flag to a line
export const BACK_OFF_FLAGS = {
  'max-threads-running': honoured('n', "Back off while the server's Threads_running, less Decant's own, is above this.", { fields: ['backOff.maxThreadsRunning'] }),
  'max-replica-lag': honoured('duration', 'Back off while a replica is further behind than this, such as 30s.', { fields: ['backOff.maxLagSeconds'] }),
  replicas: honoured('hosts', 'The replicas whose lag counts, as host[:port],... By default the server itself.', { fields: ['backOff.replicas'] }),
};
