// How one process asks a run's owner for a change: a line of JSON each way over the owner's socket.
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import * as z from "zod";
import { ActionRefusal } from "../../../model/errors.ts";
import { abandonmentSchema } from "../../../model/run/actions.ts";
import { settingSchema, suspensionEditSchema } from "../../../model/run/suspension.ts";
import { messageOf } from "../../../util/errors.ts";
import { connectToOwner, type Ownership } from "./ownership.ts";

const ANSWER_TIMEOUT_MS = 15_000;

const requestSchema = z.union([
  z.object({ change: z.enum(["stop", "terminate", "delete"]) }),
  suspensionEditSchema,
  settingSchema,
  abandonmentSchema,
]);
const answerSchema = z.object({
  error: z.string().optional(),
  isRefusal: z.boolean().optional(),
  isUnchanged: z.boolean().optional(),
});

export type RunRequest = z.infer<typeof requestSchema>;
/** `late` means that the owner is letting go. The asker then gets no answer, and sees the connection close. */
export type Effect = "changed" | "unchanged" | "late";
type Apply = (request: RunRequest) => Promise<Effect>;

interface Acceptance {
  readonly isUnchanged: boolean;
  /** Resolves when the owner has let go of the run. */
  readonly released: Promise<void>;
  hangUp(): void;
}

/** Undefined if the other side hangs up first. */
function readLine(socket: Socket): Promise<string | undefined> {
  return new Promise((resolve) => {
    if (socket.destroyed) resolve(undefined);
    socket.once("close", () => resolve(undefined));
    createInterface({ input: socket })
      .on("error", () => {})
      .once("line", resolve);
  });
}

async function answer(socket: Socket, apply: Apply): Promise<void> {
  const line = await readLine(socket);
  if (line === undefined) return;
  try {
    const effect = await apply(requestSchema.parse(JSON.parse(line)));
    if (effect !== "late") socket.write(`${JSON.stringify({ isUnchanged: effect === "unchanged" })}\n`);
  } catch (error) {
    socket.write(`${JSON.stringify({ error: messageOf(error), isRefusal: error instanceof ActionRefusal })}\n`);
  }
}

export function serveRequests(ownership: Ownership, apply: Apply): void {
  ownership.serve((socket) => void answer(socket, apply));
}

/** Resolves once the owner has stored the change. Undefined if there is no owner, or it let go without answering. */
export async function askOwner(folder: string, request: RunRequest): Promise<Acceptance | undefined> {
  const socket = await connectToOwner(folder);
  if (socket === undefined || socket.destroyed) return undefined;
  const released = new Promise<void>((resolve) => socket.once("close", () => resolve()));

  let hasTimedOut = false;
  const timer = setTimeout(() => {
    hasTimedOut = true;
    socket.destroy();
  }, ANSWER_TIMEOUT_MS);
  socket.write(`${JSON.stringify(request)}\n`);
  const line = await readLine(socket);
  clearTimeout(timer);

  if (hasTimedOut) {
    throw new Error("the process that runs it does not answer. If it is suspended, it will obey when it is resumed.");
  }
  if (line === undefined) return undefined;
  const { error, isRefusal, isUnchanged = false } = answerSchema.parse(JSON.parse(line));
  if (error !== undefined) throw isRefusal ? new ActionRefusal(error) : new Error(error);
  return { isUnchanged, released, hangUp: () => socket.destroy() };
}
