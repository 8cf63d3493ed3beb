// A delivery that has no credential of ours, and proves where it comes from in its sender's way.
import { createHmac } from "node:crypto";
import * as z from "zod";
import { WEBHOOK_CLIENTS } from "../../model/keys.ts";
import { parseEmbeddedYaml } from "../../model/manifest/yaml/read.ts";
import { hasReason } from "../../model/service-errors.ts";
import { scopeOn, Session, type Site } from "../../service/team/session.ts";
import type { Logger } from "../../util/logger.ts";
import { isSameSecret, unauthorized } from "./sign-in.ts";

export interface Delivery {
  /** By their names in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer;
}

type Proves = (delivery: Delivery, secret: string) => boolean;

function signedIn(header: string): Proves {
  return ({ headers, body }, secret) =>
    isSameSecret(headers[header] ?? "", `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`);
}

function sentIn(header: string): Proves {
  return ({ headers }, secret) => isSameSecret(headers[header] ?? "", secret);
}

const PROOFS = {
  github: [signedIn("x-hub-signature-256")],
  gitlab: [sentIn("x-gitlab-token")],
  // Argo knows only the hook's UUID, from before Bitbucket signed its deliveries.
  bitbucket: [signedIn("x-hub-signature"), sentIn("x-hook-uuid")],
  bitbucketserver: [signedIn("x-hub-signature")],
};

/** With an empty secret, anyone could sign. */
const clientSchema = z.object({
  type: z.enum(["github", "gitlab", "bitbucket", "bitbucketserver"]),
  secret: z.union([z.string().min(1), z.int().transform(String)]),
});

/** The sender learns nothing of why it was refused. The log does. */
export async function senderOf(site: Site, namespace: string, delivery: Delivery, log: Logger): Promise<Session> {
  const refusal = unauthorized(
    "this needs a credential, or a signature that fits one of the namespace's webhook clients",
  );
  const clients = await (async () =>
    site.host.secret(scopeOn(site.host, namespace) ?? namespace, WEBHOOK_CLIENTS))().catch((error: unknown) => {
    // A sender tries again after an outage.
    throw hasReason(error, "ServiceUnavailable") ? error : refusal;
  });
  for (const [name, written] of clients) {
    const parsed = parseEmbeddedYaml(written.toString());
    const client = clientSchema.safeParse("value" in parsed ? parsed.value : undefined).data;
    if (!client)
      log.warn(
        { namespace, secret: WEBHOOK_CLIENTS, key: name },
        "a webhook client needs a known type, and a secret as text",
      );
    else if (PROOFS[client.type].some((proves) => proves(delivery, client.secret))) {
      return new Session(site, await site.host.actAs({ namespace, name }));
    }
  }
  throw refusal;
}
