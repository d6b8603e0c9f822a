import type { S3 } from '@aws-sdk/client-s3';
import type { HadoopConfig } from '../hadoop/config';
import { clientFor } from './client';
import { replyHeader, s3Error } from './errors';
import { readS3Settings, type S3Settings } from './settings';

/** The regions that AWS has named for buckets. The SDK would follow its redirect anew for each request. */
const regions = new Map<string, string>();

export interface ObjectAddress {
  Bucket: string;
  Key: string;
}

export class Bucket {
  readonly settings: S3Settings;

  constructor(
    readonly name: string,
    hadoop: HadoopConfig,
  ) {
    this.settings = readS3Settings(name, hadoop);
  }

  url(path: string): string {
    return `s3://${this.name}/${keyOf(path)}`;
  }

  /** Makes requests about one path. Gives the name of an `expected` error, and turns any other into a `DecantError`. */
  async call<Reply, const Expected extends string = never>(
    verb: string,
    path: string,
    send: (s3: S3, address: ObjectAddress) => Promise<Reply>,
    ...expected: Expected[]
  ): Promise<Reply | NoInfer<Expected>> {
    try {
      return await this.#inOwnRegion((s3) => send(s3, { Bucket: this.name, Key: keyOf(path) }));
    } catch (error) {
      const outcome = expected.find((name) => name === (error as Error).name);
      if (outcome) return outcome;
      throw s3Error(`${verb} ${this.url(path)}`, error);
    }
  }

  async #inOwnRegion<Reply>(send: (s3: S3) => Promise<Reply>): Promise<Reply> {
    const { client } = this.settings;
    const key = `${client.endpoint} ${this.name}`;
    const s3 = await clientFor({ ...client, region: regions.get(key) ?? client.region });
    try {
      return await send(s3);
    } catch (error) {
      const region = replyHeader(error, 'x-amz-bucket-region');
      if (!region || region === (await s3.config.region())) throw error;
      regions.set(key, region);
      return send(await clientFor({ ...client, region }));
    }
  }
}

export function keyOf(path: string): string {
  return path.replace(/^\/+/, '');
}

/** What the keys in a directory start with. The slash keeps `a` apart from `ab`. */
export function prefixOf(dir: string): string {
  return keyOf(`${dir}/`);
}
