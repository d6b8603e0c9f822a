/** Fails at any error but the status `tolerated`. */
export async function ask(method: string, url: string, body?: object, tolerated?: number): Promise<Response> {
  const response = await fetch(url, {
    method,
    // The checks block this process for longer than a server keeps a connection.
    headers: { accept: 'application/json', ...(body && { 'content-type': 'application/json' }), connection: 'close' },
    body: JSON.stringify(body),
  });
  if (!response.ok && response.status !== tolerated) throw new Error(`${method} of ${url}: ${await response.text()}`);
  return response;
}
