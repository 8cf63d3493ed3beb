// An answer that goes on for long. It ends when its caller's credential does.
import { once } from "node:events";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { hasReason, UnavailableError } from "../model/service-errors.ts";
import { sleep } from "../util/waiting.ts";
import { SAFETY_HEADERS } from "./guards.ts";
import type { Call } from "./request.ts";

const HEARTBEAT_MS = 15_000;

/** Resolves once the reader can take more. */
export type Write = (text: string) => Promise<void>;

export interface Framing {
  readonly contentType: string;
  /** Keeps a proxy from taking a quiet stream for a dead one. */
  readonly heartbeat?: string | undefined;
  failure(error: unknown): string;
}

async function checkCaller({ var: { session, signIn } }: Call): Promise<void> {
  const { name } = (await signIn()).principal;
  if (name !== session.principal.name)
    throw new UnavailableError(`you now act as ${name}. Connect again.`, { reason: "Forbidden" });
}

/** `end` is that of the request. The headers go out at once. */
export function streamed(
  call: Call,
  end: AbortSignal,
  framing: Framing,
  produce: (write: Write, signal: AbortSignal) => Promise<void>,
): Response {
  const { outgoing } = call.env;
  const [expiry, done] = [new AbortController(), new AbortController()];
  const signal = AbortSignal.any([end, expiry.signal, done.signal]);
  let drained: Promise<unknown> | undefined;
  const write: Write = async (text) => {
    if (signal.aborted || outgoing.write(text)) return;
    await (drained ??= once(outgoing, "drain", { signal })
      .catch(() => {})
      .finally(() => (drained = undefined)));
  };
  const keepChecking = async (): Promise<void> => {
    for (await sleep(HEARTBEAT_MS, signal); !signal.aborted; await sleep(HEARTBEAT_MS, signal)) {
      if (framing.heartbeat) outgoing.write(framing.heartbeat);
      await checkCaller(call).catch((error: unknown) => {
        if (hasReason(error, "Unauthorized") || hasReason(error, "Forbidden")) expiry.abort(error);
      });
    }
  };
  // The last header asks nginx not to hold lines back.
  outgoing
    .writeHead(200, { ...SAFETY_HEADERS, "Content-Type": framing.contentType, "X-Accel-Buffering": "no" })
    .flushHeaders();
  void keepChecking();
  void produce(write, signal)
    // What it has started may go on writing after it has failed.
    .finally(() => done.abort())
    .then(() => expiry.signal.throwIfAborted())
    .then(
      () => outgoing.end(),
      (error: unknown) => outgoing.end(framing.failure(error)),
    );
  return RESPONSE_ALREADY_SENT;
}
