import { spawn, spawnSync } from 'node:child_process';
import type { Readable, Writable } from 'node:stream';
import { deflateRawSync, gzipSync } from 'node:zlib';
import { init as loadZstd, compress as zstd } from '@bokuweb/zstd-wasm';
import { compressSync as snappy, uncompressSync } from 'snappy';
import { DecantError } from '../../job/errors';
import type { Codec } from '../../job/format';

let zstdLoaded: Promise<void> | undefined;

/** Readies a codec for compressing, and fails if this machine lacks it. */
export async function loadCodec(codec: Codec): Promise<void> {
  if (codec === 'bzip2' || codec === 'lzop') runProgram(codec, ['-c'], Buffer.alloc(0));
  if (codec !== 'zstd') return;
  zstdLoaded ??= loadZstd();
  await zstdLoaded;
}

/** Each compresses one whole block into bytes of its own, once `loadCodec` has run. */
export const COMPRESS_BLOCK: Record<Exclude<Codec, 'lzop'>, (block: Buffer) => Buffer> = {
  none: (block) => Buffer.from(block),
  gzip: (block) => gzipSync(block),
  deflate: (block) => deflateRawSync(block),
  // Memory that Node owns is freed as soon as it is garbage; the library's own waits for the event loop.
  snappy: (block) => snappy(block, { copyOutputData: true }),
  zstd: (block) => asBuffer(zstd(block)),
  bzip2: (block) => runProgram('bzip2', ['-c'], block),
};

export function unsnappyBlock(block: Uint8Array): Buffer {
  return uncompressSync(block, { asBuffer: true, copyOutputData: true }) as Buffer;
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

// The JavaScript implementations of bzip2 and LZO are slow or under the GPL, so the system's programs do the work.

/** A compressor that runs outside this thread: one of zlib's streams, or a program. */
export interface Filter {
  input: Writable;
  output: Readable;
  /** Settles when all output has been emitted, or the filter has failed. */
  ended: Promise<unknown>;
  stop(): void;
}

export type Program = 'bzip2' | 'lzop' | 'xz';

/** The programs take extra options from the environment. */
function environment(): NodeJS.ProcessEnv {
  return { PATH: process.env.PATH };
}

export function startProgram(program: Program, args: string[]): Filter {
  const child = spawn(program, args, { env: environment() });
  let complaint = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    complaint += text;
  });
  // A broken pipe means that the program has ended, and its exit says why.
  child.stdin.on('error', () => {});
  const ended = new Promise<void>((resolve, reject) => {
    child.on('error', (error) => reject(cannotRun(program, error)));
    // bzip2 only warns of data that it cannot read after the first stream.
    child.on('close', (code) => (code === 0 && complaint === '' ? resolve() : reject(failure(program, complaint))));
  });
  return { input: child.stdin, output: child.stdout, ended, stop: () => child.kill('SIGKILL') };
}

export function runProgram(program: Program, args: string[], input: Uint8Array, maxBytes?: number): Buffer {
  const run = spawnSync(program, args, { input, env: environment(), maxBuffer: maxBytes ?? Number.POSITIVE_INFINITY });
  if (run.error && !run.pid) throw cannotRun(program, run.error);
  if (run.status !== 0) throw failure(program, String(run.stderr));
  return run.stdout;
}

function cannotRun(program: Program, cause: Error): DecantError {
  const message = `This compression needs the ${program} program, which the worker cannot run (${cause.message}). Install ${program} there.`;
  return new DecantError('NotFound', message);
}

function failure(program: Program, complaint: string): Error {
  return new Error(complaint.trim().split('\n')[0] || `${program} was stopped`);
}
