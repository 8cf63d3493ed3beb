// Deletes objects, and waits until they are gone.
import * as z from "zod";
import { hasStatus, isNotFound } from "../../../kube/api-error.ts";
import { objectPath } from "../../../kube/resources.ts";
import { dryRunOf, type Flags } from "../../../model/manifest/resource/flags.ts";
import { parseDuration } from "../../../model/time.ts";
import { messageOf } from "../../../util/errors.ts";
import { follow } from "./follow.ts";
import { type Handled, nameOf, type Place } from "./objects.ts";
import { senderFor } from "./requests.ts";
import type { Session, Subject } from "./session.ts";
import { read } from "./verbs.ts";

/** Within a pod's default grace period, so that there is time left to say what did not go. */
const STOP_TIMEOUT_MS = 25_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const PROPAGATION: Readonly<Record<string, string>> = { foreground: "Foreground", orphan: "Orphan", false: "Orphan" };

/** The server answers with the object, or with a `Status` about it. */
const answerSchema = z.object({
  metadata: z.object({ uid: z.string().optional() }).optional(),
  details: z.object({ uid: z.string().optional() }).optional(),
});

interface DeleteTarget extends Place {
  readonly name: string;
  readonly uid?: string | undefined;
}

export function deleteTargetOf({ resource, namespace, object: { metadata } }: Handled): DeleteTarget {
  return { resource, namespace, name: metadata.name, uid: metadata.uid };
}

export async function deleteSubjects(session: Session, subjects: readonly Subject[]): Promise<void> {
  const { cascade = "", wait, timeout = "0", "ignore-not-found": ignores } = session.flags.options;
  const dryRun = dryRunOf(session.flags);
  if (dryRun === "client") return;
  const options = {
    propagationPolicy: PROPAGATION[cascade] ?? "Background",
    gracePeriodSeconds: gracePeriodOf(session.flags),
    dryRun: dryRun && ["All"],
  };
  const deleted: Handled[] = [];
  for (const subject of subjects) {
    const { name } = subject;
    const targets =
      name === undefined ? (await read(session, subject, true)).map(deleteTargetOf) : [{ ...subject, name }];
    for (const target of targets) {
      const leaving = await requestDeletion(session, target, options);
      if (leaving) deleted.push(leaving);
      else if (name !== undefined && ignores === "false") throw new Error(`${subject.resource.kind} ${name} not found`);
    }
  }
  if (wait === "false" || dryRun) return;
  const timeoutMs = Math.min(parseDuration(timeout) ?? 0, MAX_TIMEOUT_MS);
  // Node can collect an `AbortSignal.timeout` that only `AbortSignal.any` refers to, which then never fires.
  const expiry = new AbortController();
  const timer = timeoutMs > 0 ? setTimeout(() => expiry.abort(), timeoutMs) : undefined;
  const waiting = { ...session, signal: AbortSignal.any([session.signal, expiry.signal]) };
  try {
    for (const leaving of deleted) {
      await awaitGone(waiting, leaving).catch((cause: unknown) => {
        if (!expiry.signal.aborted) throw cause;
        throw new Error(`${nameOf(leaving)} is deleted, but not gone after ${timeout}`, { cause });
      });
    }
  } finally {
    clearTimeout(timer);
  }
}

/** As in kubectl, only `--force` skips the wait for a node's word that a pod has stopped. */
function gracePeriodOf({ options: { force, now, "grace-period": grace = "-1" } }: Flags): number | undefined {
  if (now === "true" || (grace === "0" && force !== "true")) return 1;
  if (grace !== "-1") return Number(grace);
  return force === "true" ? 0 : undefined;
}

/** Deletes what a stopped step had started, with all that it runs. Resolves to what went wrong. */
export async function stopObjects(stopped: Session, objects: readonly Handled[]): Promise<string[]> {
  const signal = AbortSignal.timeout(STOP_TIMEOUT_MS);
  const session = { ...stopped, signal, send: senderFor(stopped.client, signal) };
  const problems = await Promise.all(
    objects.map(async (handled) => {
      let leaving: Handled | undefined;
      try {
        leaving = await requestDeletion(session, deleteTargetOf(handled), { propagationPolicy: "Foreground" });
        if (leaving) await awaitGone(session, leaving);
        return [];
      } catch (error) {
        return `${nameOf(handled)} ${leaving ? "is deleted, but not yet gone" : `could not be deleted: ${messageOf(error)}`}`;
      }
    }),
  );
  return problems.flat();
}

/** Undefined if it was gone already. */
export async function requestDeletion(
  session: Session,
  target: DeleteTarget,
  options: object,
): Promise<Handled | undefined> {
  const { name, uid } = target;
  const body = { apiVersion: "v1", kind: "DeleteOptions", ...options, preconditions: { uid } };
  try {
    const { metadata, details } = answerSchema.parse(
      await session.send({ method: "DELETE", path: objectPath(target), body }),
    );
    const leaving = { ...target, object: { metadata: { name, uid: metadata?.uid ?? details?.uid } } };
    session.log(`deleted ${nameOf(leaving)}`);
    return leaving;
  } catch (error) {
    // A conflict says that the name has passed to another object.
    if (isNotFound(error) || (uid !== undefined && hasStatus(error, 409))) return undefined;
    throw error;
  }
}

async function awaitGone(session: Session, leaving: Handled): Promise<void> {
  try {
    await follow(leaving, () => false, session);
  } catch (error) {
    // As with kubectl, the right to delete is enough.
    if (!hasStatus(error, 403)) throw error;
    session.log(`may not read ${nameOf(leaving)}, so it is not waited for`);
  }
}
