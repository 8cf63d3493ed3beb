// The settings that the controller shares with the server: the archive, and signing in.
import * as z from "zod";
import { isDatabaseUrl } from "../../../archive/database.ts";
import { parseSelector, SELECTOR_FORMS } from "../../../model/manifest/selector.ts";
import { parseDuration } from "../../../model/time.ts";
import { AGE_EXAMPLES, parseAge } from "../../../util/age.ts";
import { parsed } from "../../../util/parsed.ts";

const MIN_RETENTION_MS = 1000;
const DEFAULT_SESSION = "10h";

function atLeast(minMs: number, ms: number | undefined): number | undefined {
  return ms !== undefined && ms >= minMs ? ms : undefined;
}

const secretKey = z.strictObject({ name: z.string().min(1), key: z.string().min(1), optional: z.boolean().optional() });
const address = z.url({ protocol: /^https?$/, error: "must be an http or https address" });

export const archiveSchema = z
  .strictObject({
    url: z.string().refine(isDatabaseUrl, "must start with postgres://").optional(),
    urlSecret: secretKey.optional(),
    /** In milliseconds. */
    retention: parsed(
      (text) => atLeast(MIN_RETENTION_MS, parseAge(text)),
      `must be an age such as ${AGE_EXAMPLES}`,
    ).optional(),
    labelSelector: parsed(parseSelector, `must be ${SELECTOR_FORMS}`).optional(),
  })
  .refine(({ url, urlSecret }) => (url === undefined) !== (urlSecret === undefined), "needs one of url and urlSecret");

/** Argo's fields. */
export const ssoSchema = z.strictObject({
  issuer: address,
  issuerAlias: z.string().optional(),
  clientId: secretKey,
  clientSecret: secretKey,
  /** Argo can do without. Only a server asks for it, so that its absence stops no controller. */
  redirectUrl: address.optional(),
  scopes: z.array(z.string()).optional(),
  /** In milliseconds. */
  sessionExpiry: parsed((text) => atLeast(1000, parseDuration(text)), "must be a duration such as 10h").prefault(
    DEFAULT_SESSION,
  ),
  customGroupClaimName: z.string().optional(),
  userInfoPath: z.string().optional(),
  filterGroupsRegex: z.array(z.string()).optional(),
  rootCA: z.string().optional(),
  insecureSkipVerify: z.boolean().optional(),
  rbac: z.strictObject({ enabled: z.boolean().optional() }).optional(),
});

export type ArchiveSettings = z.infer<typeof archiveSchema>;
export type SsoSettings = z.infer<typeof ssoSchema>;
