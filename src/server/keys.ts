// The keys that a server makes for itself. Replicas share them through a Secret, and a lone server has new ones each time.
import { randomBytes, X509Certificate } from "node:crypto";
import { isIP } from "node:net";

const CERTIFICATE_DAYS = 3650;
const DAY_MS = 86_400_000;
const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"];

export const KEY_NAMES = { session: "session.key", cert: "tls.crt", key: "tls.key" } as const;

function fits(pem: Buffer | undefined, names: readonly string[]): boolean {
  const certificate = pem && new X509Certificate(pem);
  if (!certificate || Date.parse(certificate.validTo) < Date.now() + 30 * DAY_MS) return false;
  return names.every((name) => (isIP(name) ? certificate.checkIP(name) : certificate.checkHost(name)));
}

async function selfSigned(names: readonly string[]): Promise<Record<string, string>> {
  const { generate } = await import("selfsigned");
  const altNames = names.map((name) =>
    isIP(name) ? { type: 7 as const, ip: name } : { type: 2 as const, value: name },
  );
  const made = await generate([{ name: "commonName", value: "wakeless" }], {
    keyType: "ec",
    algorithm: "sha256",
    notBeforeDate: new Date(Date.now() - DAY_MS),
    notAfterDate: new Date(Date.now() + CERTIFICATE_DAYS * DAY_MS),
    extensions: [
      { name: "subjectAltName", altNames },
      { name: "extKeyUsage", serverAuth: true },
    ],
  });
  return { [KEY_NAMES.cert]: made.cert, [KEY_NAMES.key]: made.private };
}

/** Those that `known` lacks. With `tlsNames` they include a certificate for those names, and for loopback. */
export async function missingKeys(
  known: ReadonlyMap<string, Buffer>,
  tlsNames: readonly string[] | undefined,
): Promise<Record<string, string>> {
  const names = tlsNames && [...new Set([...tlsNames, ...LOOPBACK_NAMES])];
  return {
    ...(!known.has(KEY_NAMES.session) && { [KEY_NAMES.session]: randomBytes(32).toString("base64url") }),
    ...(names && !fits(known.get(KEY_NAMES.cert), names) && (await selfSigned(names))),
  };
}
