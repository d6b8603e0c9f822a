import { readdirSync, readFileSync } from 'node:fs';
import { cpus } from 'node:os';

const TICKS_PER_SECOND = 100;
const SAMPLE_MS = 250;

/** Empty for a process that has ended. */
function readProc(id: number, file: string): string {
  try {
    return readFileSync(`/proc/${id}/${file}`, 'latin1');
  } catch {
    return '';
  }
}

/** A field of /proc/ID/stat, numbered as in proc(5). The second is a name, which may hold spaces. */
function statField(id: number, field: number): number {
  const stat = readProc(id, 'stat');
  return Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[field - 3]);
}

/** With its children, living or ended, since PostgreSQL has a process for each connection. */
export function cpuSecondsOf(id: number): number {
  const children = readdirSync('/proc')
    .map(Number)
    .filter((other) => other && statField(other, 4) === id);
  const ticks = [id, ...children].flatMap((each) => [14, 15, 16, 17].map((field) => statField(each, field) || 0));
  return ticks.reduce((sum, each) => sum + each) / TICKS_PER_SECOND;
}

export function machineCpuSeconds(): number {
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0) / 1000;
}

function residentBytesOf(id: number): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readProc(id, 'status'))?.[1] ?? 0) * 1024;
}

/** Samples the total memory of all this process's descendants. The returned function stops, and gives the peak. */
export function watchDescendants(): () => number {
  const isOurs = new Map([[process.pid, true]]);
  const descends = (id: number): boolean => {
    if (!isOurs.has(id)) isOurs.set(id, id > 1 && descends(statField(id, 4)));
    return isOurs.get(id) as boolean;
  };

  let peak = 0;
  let previous = new Set<number>();
  const timer = setInterval(() => {
    const ids = readdirSync('/proc').map(Number);
    const current = ids.filter((id) => id && id !== process.pid && descends(id));
    // Between fork and exec a child shows its parent's memory, so a process counts from its second sample.
    const settled = current.filter((id) => previous.has(id));
    const total = settled.reduce((sum, id) => sum + residentBytesOf(id), 0);
    peak = Math.max(peak, total);
    previous = new Set(current);
  }, SAMPLE_MS);

  return () => {
    clearInterval(timer);
    return peak;
  };
}
