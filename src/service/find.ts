// From what a caller calls a run to the run: a name, `NAME@UID`, a local run's `NAME@ID`, or `@latest`.
import type { Backend, RunHandle } from "../backends/backend.ts";
import type { Feedback } from "../model/feedback.ts";
import { didYouMean } from "../model/manifest/suggest.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { RunName } from "../model/run/summary.ts";
import { hasReason, UsageError } from "../model/service-errors.ts";
import { LATEST, pinnedName } from "../util/reference.ts";

/** A bare name is looked for in the caller's namespace. */
export type RunReference = string | RunName;

const LOCAL_ADVICE = ". For a run on a cluster, add -k or -n NAMESPACE.";

function unlessForbidden(error: unknown): [] {
  if (hasReason(error, "Forbidden")) return [];
  throw error;
}

/** `tie` was created in the same second as the latest. */
async function resolve(backend: Backend, reference: RunReference): Promise<{ name?: RunName; tie?: RunName }> {
  if (typeof reference !== "string") return { name: reference };
  if (reference !== LATEST) return { name: { namespace: backend.place.namespace ?? "", name: reference } };
  const [latest, next] = await backend.list();
  const name = latest && pinnedName(latest);
  return { name, tie: next?.createdAt === latest?.createdAt ? next : undefined };
}

function named(reference: RunReference): string {
  return reference === LATEST ? "" : ` named "${typeof reference === "string" ? reference : reference.name}"`;
}

export async function findRun(backend: Backend, reference: RunReference): Promise<StoredRun> {
  const { name } = await resolve(backend, reference);
  const run = name && (await backend.get(name));
  if (run) return run;
  const { description, home } = backend.place;
  // A list also tells a missing run from a cluster that has no Workflows at all.
  const others = name ? (await backend.list().catch(unlessForbidden)).map((each) => each.name) : [];
  const missing = `there is no run${named(reference)} ${home ? "on" : "in"} ${description}`;
  const advice = home ? LOCAL_ADVICE : ". `wakeless list -A` shows the runs of every namespace.";
  throw new UsageError(missing + (didYouMean(name?.name ?? "", others) || advice), { reason: "NotFound" });
}

export interface Purpose {
  /** What a person is asked to confirm. */
  readonly verb: string;
  readonly prefersLive?: boolean;
  /** Acts on `@latest` without asking. */
  readonly yes?: boolean | undefined;
}

export async function locateRun(
  backend: Backend,
  reference: RunReference,
  { verb, prefersLive = false, yes }: Purpose,
  { confirm }: Feedback,
): Promise<RunHandle> {
  const { description, home } = backend.place;
  const { name, tie } = await resolve(backend, reference);
  // It is read before the question, so that the answer is about the steps that waited then.
  const handle = name && (await backend.locate(name, prefersLive));
  if (!handle) {
    const missing = home
      ? `local run${named(reference)} in ${home}${LOCAL_ADVICE}`
      : `run${named(reference)} in ${description}`;
    throw new UsageError(`there is no ${missing}`, { reason: "NotFound" });
  }
  if (reference !== LATEST || home) return handle;

  // A cluster's times are whole seconds, and its newest run may be someone else's.
  if (tie)
    throw new UsageError(`${handle.shownAs} and ${tie.name} were created in the same second. Name the one you mean.`);
  const finding = `${LATEST} is ${handle.title}.`;
  if (!yes) await confirm(`${finding} Really ${verb} it?`, `${finding} Name it, or add --yes, to ${verb} it.`);
  return handle;
}
