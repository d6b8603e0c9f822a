// The ways to log in that the driver lacks, or would use with no regard for who can listen.
import { createHash } from 'node:crypto';
import type { AuthPlugin } from 'mysql2';

const NEEDS_TLS =
  'the server wants the password itself, as for LDAP, PAM or IAM, and the link has no TLS. Turn TLS on, or, on a ' +
  'network that you trust, add allowCleartextPasswords=true to the URL';

export function authPlugins(password: string, mayReveal: boolean): Record<string, AuthPlugin> {
  const reveal: AuthPlugin = () => async () => {
    if (!mayReveal) throw new Error(NEEDS_TLS);
    return Buffer.from(`${password}\0`);
  };
  return {
    mysql_clear_password: reveal,
    // MariaDB's PAM, whose first question is for the password.
    dialog: reveal,
    client_ed25519: () => (challenge) => signEd25519(password, challenge),
  };
}

/** RFC 8032, with the password in place of the secret key. Libraries sign only with a key of 32 bytes. */
async function signEd25519(password: string, message: Buffer): Promise<Buffer> {
  const { BASE, Fn } = (await import('@noble/curves/ed25519')).ed25519.Point;
  const hash = (...parts: Uint8Array[]): Buffer => createHash('sha512').update(Buffer.concat(parts)).digest();
  const toNumber = (bytes: Buffer): bigint => BigInt(`0x${Buffer.from(bytes).reverse().toString('hex')}`);

  const expanded = hash(Buffer.from(password));
  const secret = Fn.create((toNumber(expanded.subarray(0, 32)) & (2n ** 254n - 8n)) | (2n ** 254n));
  const nonce = Fn.create(toNumber(hash(expanded.subarray(32), message)));
  const commitment = BASE.multiply(nonce).toBytes();
  const factor = toNumber(hash(commitment, BASE.multiply(secret).toBytes(), message));
  const proof = Fn.create(nonce + factor * secret);
  return Buffer.concat([commitment, Buffer.from(proof.toString(16).padStart(64, '0'), 'hex').reverse()]);
}
