// What every handler knows of a request, and how it reads one.
import type { HttpBindings } from "@hono/node-server";
import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type * as z from "zod";
import { isDeeperThan } from "../model/manifest/data.ts";
import { MAX_NESTING, TOO_DEEP } from "../model/manifest/limits.ts";
import type { Session } from "../service/team/session.ts";
import { messageOf } from "../util/errors.ts";
import type { Quota, QuotaName } from "./limits.ts";

export interface Env {
  Bindings: HttpBindings;
  Variables: {
    session: Session;
    /** Asks anew who the caller is, and rejects if their credential no longer holds. */
    signIn: () => Promise<Session>;
    quotas: Readonly<Record<QuotaName, Quota>>;
  };
}

export type Call = Context<Env>;

export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const message = error.issues.map(({ path, message }) => `${path.join(".") || "request"}: ${message}`).join("; ");
  throw new HTTPException(400, { message });
}

/** No more than the limit is ever held. */
export async function readBody({ env, req }: Call, maxBytes: number): Promise<Buffer> {
  const refusal = (): HTTPException =>
    new HTTPException(413, { message: `the request is too large: the limit is ${maxBytes / 1024} KiB` });
  if (Number(req.header("Content-Length")) > maxBytes) throw refusal();
  const chunks: Buffer[] = [];
  let size = 0;
  // Left whole, so that the refusal can still be sent.
  for await (const chunk of env.incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > maxBytes) throw refusal();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function textOf(body: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(body);
  } catch {
    throw new HTTPException(400, { message: "the request's body must be UTF-8" });
  }
}

/** Whatever its `Content-Type`, since Argo's command sends none. An empty body is an empty map. */
export async function readJson(call: Call, maxBytes: number): Promise<unknown> {
  const text = textOf(await readBody(call, maxBytes));
  let value: unknown;
  try {
    value = JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new HTTPException(400, { message: `the request's body must be JSON: ${messageOf(error)}` });
  }
  if (isDeeperThan(MAX_NESTING + 1, value)) throw new HTTPException(400, { message: TOO_DEEP });
  return value;
}

/** Aborted once the answer has been sent, or its reader has gone. */
export function endOf({ env: { incoming, outgoing } }: { env: HttpBindings }): AbortSignal {
  const end = new AbortController();
  const { socket } = incoming;
  const abort = (): void => {
    socket.off("close", abort);
    end.abort();
  };
  // An answer that waits behind another on its connection hears nothing of that connection's end.
  socket.setMaxListeners(0).once("close", abort);
  outgoing.once("close", abort);
  if (outgoing.destroyed || socket.destroyed) abort();
  return end.signal;
}

/** As `endOf`, for an answer that counts against a limit while it lasts. */
export function hold(call: Call, quota: QuotaName): AbortSignal {
  const end = endOf(call);
  call.var.quotas[quota].take(call.var.session.claims.sub, end);
  return end;
}
