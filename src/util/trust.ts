// Which authorities a TLS connection trusts. Node knows only its own, and Go programs, as all of Argo is, the system's.
import { existsSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { createSecureContext, rootCertificates, type SecureContext, type SecureContextOptions } from "node:tls";
import { memoize } from "./memoize.ts";

/** Debian's and Alpine's, Red Hat's, SUSE's, and that of macOS. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

export interface TlsSettings extends Pick<SecureContextOptions, "cert" | "key"> {
  /** Trusted besides, even if it is an intermediate. */
  readonly authority?: string | undefined;
}

/** Reading hundreds of certificates takes long enough to hold a controller up. */
const sharedContextFor = memoize((files: string) => contextOf(files.split(delimiter), {}));

export function secureContextFor(settings: TlsSettings): SecureContext {
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS = "" } = process.env;
  const files = [SSL_CERT_FILE || (SYSTEM_BUNDLES.find((file) => existsSync(file)) ?? ""), NODE_EXTRA_CA_CERTS];
  return (settings.authority ?? settings.cert) ? contextOf(files, settings) : sharedContextFor(files.join(delimiter));
}

function contextOf(files: readonly string[], { authority, cert, key }: TlsSettings): SecureContext {
  const bundles = files.flatMap((file) => (existsSync(file) ? readFileSync(file, "utf8") : []));
  const ca = [...rootCertificates, ...bundles, ...(authority ? [authority] : [])];
  return createSecureContext({ ca, cert, key, allowPartialTrustChain: true });
}
