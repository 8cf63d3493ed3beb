// The route for webhooks.
import { HTTPException } from "hono/http-exception";
import * as z from "zod";
import { deliver } from "../../service/team/events.ts";
import type { Session, Site } from "../../service/team/session.ts";
import type { Logger } from "../../util/logger.ts";
import { LIMITS } from "../limits.ts";
import { endOf, readBody, textOf } from "../request.ts";
import { tokenOf } from "../sign-in/sign-in.ts";
import { senderOf } from "../sign-in/webhooks.ts";
import { NOTHING, type Route } from "./route.ts";

export function eventRoute(site: Site, log: Logger): Route {
  return {
    id: "ReceiveEvent",
    method: "POST",
    path: "/api/v1/events/{namespace}/{discriminator?}",
    summary: "Start a run for each WorkflowEventBinding that selects this JSON. It may be signed, in place of a token.",
    body: z.unknown(),
    reply: NOTHING,
    takesSignatures: true,
    async handle(call) {
      const { namespace = "", discriminator = "" } = call.req.param();
      const known = tokenOf(call) === undefined ? undefined : await call.var.signIn();
      const verified = new AbortController();
      if (!known) call.var.quotas.deliveries.take("", AbortSignal.any([endOf(call), verified.signal]));
      const [headers, body] = [call.req.header(), await readBody(call, LIMITS.eventBytes)];
      // The operator may let callers in who have no credential at all.
      const orAnyone = (refusal: unknown): Promise<Session> => call.var.signIn().catch(() => Promise.reject(refusal));
      const session = known ?? (await senderOf(site, namespace, { headers, body }, log).catch(orAnyone));
      verified.abort();
      const faults = await deliver(session, { namespace, discriminator, headers, payload: payloadOf(textOf(body)) });
      if (faults.length === 0) return {};
      log.warn({ namespace, faults }, "an event was not delivered in full");
      throw new HTTPException(500, { message: faults.join("; ") });
    },
  };
}

/** Unless it is told otherwise, GitHub sends its JSON as a field of a form. */
function payloadOf(body: string): string {
  return body.startsWith("payload=") ? (new URLSearchParams(body).get("payload") ?? "") : body;
}
