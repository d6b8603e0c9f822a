/** What to tell the user if a connection failed because the server's certificate is not trusted. */
export function certificateAdvice({ code = '' }: NodeJS.ErrnoException): string | undefined {
  if (!/CERT|^UNABLE_TO_/.test(code)) return undefined;
  return "Check the host name, and name its authority's certificate in NODE_EXTRA_CA_CERTS.";
}
