// All that can be done with runs, for one caller, on this machine or on a cluster.
//
// It prints nothing, and a failure that is not a bug is a `ServiceError` or an error of the operating system. A service
// holds its caller's client and all that this client has fetched, and services share nothing. So a server with several
// users opens one for each. Code that only some requests need is loaded when it is first called.
import type { Readable } from "node:stream";
import type {
  Backend,
  ClusterCaller,
  LocalCaller,
  Place,
  RemovalOptions,
  RunHandle,
  StartedRun,
  StartOptions,
  Submission,
} from "../backends/backend.ts";
import { findHome } from "../backends/local/home.ts";
import { keepHouse } from "../backends/local/housekeeping.ts";
import type { Child } from "../model/children/child.ts";
import { ActionRefusal } from "../model/errors.ts";
import { type Feedback, UNATTENDED } from "../model/feedback.ts";
import type { Overrides } from "../model/input/workflow-input.ts";
import type { ChangeRequest } from "../model/run/actions.ts";
import type { LedgerEntry } from "../model/run/ledger.ts";
import { type LogPiece, logPlaceOf, type LogRequest } from "../model/run/logs.ts";
import type { RunQuery } from "../model/run/query.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import { type RunName, type RunSummary, summarize } from "../model/run/summary.ts";
import { ServiceError, UnavailableError, UsageError } from "../model/service-errors.ts";
import { catching, messageOf } from "../util/errors.ts";
import { CHANGE_WORDS, describeEffect } from "../views/change-words.ts";
import type { Resource } from "../views/ledger.ts";
import type { Explanation } from "../views/why/parts.ts";
import { type ArtifactName, placeOfArtifact, storedArtifacts, unreadable } from "./artifacts.ts";
import { findRun, locateRun, type Purpose, type RunReference } from "./find.ts";
import type { SubmitRequest } from "./starting.ts";
import type { Question } from "./why.ts";

export type { AttachedRun, ClusterCaller, Place, RemoteRun, RunOutcome, StartedRun } from "../backends/backend.ts";
export type { StartOptions };

export type Caller = LocalCaller | ClusterCaller;

type Confirmation = Pick<Purpose, "yes">;

export interface RepeatRequest extends StartOptions, Confirmation {
  readonly parameters?: ReadonlyMap<string, string>;
}

/** `message` is what can be said of the run afterwards. */
export type ChangeResult = { readonly message: string } | { readonly error: ServiceError };

/** An output of one step. */
export interface RunArtifact {
  readonly nodeId: string;
  readonly name: string;
  readonly isDeleted: boolean;
}

function purposeOf({ change }: ChangeRequest, yes?: boolean): Purpose {
  return { verb: CHANGE_WORDS[change].verb, prefersLive: change !== "delete", yes };
}

function failureOf({ shownAs }: RunHandle, { change }: ChangeRequest, cause: unknown): ServiceError {
  const what = `${CHANGE_WORDS[change].verb} ${shownAs}: ${messageOf(cause)}`;
  if (cause instanceof ActionRefusal) return new UsageError(`cannot ${what}`, { cause, reason: "Conflict" });
  const reason = cause instanceof UnavailableError ? cause.reason : undefined;
  return new UnavailableError(`could not ${what}`, { cause, reason });
}

function keyOf({ namespace, name }: RunName): string {
  return `${namespace}/${name}`;
}

export class RunService {
  readonly #caller: Caller;
  readonly #feedback: Feedback;
  #opening: Promise<Backend> | undefined;
  /** The runs that this caller is watching, so that a question about a large one does not read it again. */
  readonly #watched = new Map<string, StoredRun>();

  /** It connects at the first request that needs the backend, so bad input is refused also where there is none. */
  constructor(caller: Caller, feedback: Partial<Feedback> = {}, backend?: Backend) {
    this.#opening = backend && Promise.resolve(backend);
    this.#caller = caller;
    this.#feedback = { ...UNATTENDED, ...feedback };
  }

  async place(): Promise<Place> {
    return (await this.#backend()).place;
  }

  /** Rejects while runs cannot be read. A watch only falls silent then. */
  async check(): Promise<void> {
    await (await this.#backend()).check();
  }

  /** Cleans up after interrupted local runs, and removes expired ones. On a cluster that is the controller's work. */
  async keepHouse({
    spared = [],
    leavesTeardowns,
  }: { spared?: readonly RunHandle[]; leavesTeardowns?: boolean } = {}): Promise<void> {
    if (this.#caller.backend !== "local") return;
    await keepHouse(
      this.#caller.home ?? findHome(),
      this.#feedback.report,
      { plugins: this.#caller.plugins, leavesTeardowns, followTeardowns: this.#feedback.followTeardowns },
      spared.map(({ id }) => id),
    );
  }

  async submit(request: SubmitRequest): Promise<StartedRun> {
    const submission = await this.#checkSubmission(request);
    return (await this.#backend()).submit(submission, request);
  }

  /** The object that `submit` would create. */
  async dryRun(request: SubmitRequest): Promise<object> {
    return (await this.#checkSubmission(request)).manifest;
  }

  /** Newest first. */
  async list(): Promise<RunSummary[]> {
    return (await this.#backend()).list();
  }

  /** The newest of those in the caller's archive, if there is one. */
  async listArchived(query: RunQuery, limit: number): Promise<RunSummary[]> {
    const archive = this.#caller.backend === "kubernetes" ? this.#caller.archive : undefined;
    const { namespace } = await this.place();
    return ((await archive?.list({ ...query, namespace }, limit)) ?? []).map(summarize);
  }

  /** The whole list, at once and after each change. A slow reader gets only the latest. */
  async *watchList(signal: AbortSignal): AsyncGenerator<RunSummary[]> {
    yield* (await this.#backend()).watchList(signal);
  }

  /** Undefined if there is none. */
  async get(name: RunName): Promise<StoredRun | undefined> {
    return (await this.#backend()).get(name);
  }

  /** As `get`, but from this caller's own watch of the run if there is one. */
  async getCached(name: RunName): Promise<StoredRun | undefined> {
    return this.#watched.get(keyOf(name)) ?? this.get(name);
  }

  /** As `get`, for what a person has typed. Rejects, with advice, if there is none. */
  async find(reference: RunReference): Promise<StoredRun> {
    return findRun(await this.#backend(), reference);
  }

  /** As `watchList`. It gives undefined, and ends, once the run is gone. */
  async *watch(name: RunName, signal: AbortSignal): AsyncGenerator<StoredRun | undefined> {
    try {
      for await (const run of (await this.#backend()).watch(name, signal)) {
        if (run) this.#watched.set(keyOf(name), run);
        yield run;
      }
    } finally {
      this.#watched.delete(keyOf(name));
    }
  }

  async *logs(run: StoredRun, request: LogRequest, signal: AbortSignal): AsyncGenerator<LogPiece> {
    const place = logPlaceOf(run, request);
    if ("missing" in place) yield place;
    else yield* (await this.#backend()).logs(run, place, request, signal);
  }

  artifacts(run: StoredRun): RunArtifact[] {
    return storedArtifacts(run).map(({ node, artifact }) => ({
      nodeId: node.id,
      name: artifact.name,
      isDeleted: Boolean(artifact.deleted),
    }));
  }

  /** Its bytes as they are stored, which may be an archive. Read the stream to its end, or destroy it. */
  async openArtifact(run: StoredRun, wanted: ArtifactName, signal: AbortSignal): Promise<Readable> {
    const place = placeOfArtifact(run, wanted);
    return (await this.#backend()).openArtifact(run, place, signal).catch(unreadable(wanted));
  }

  /** The files of a folder that was not archived. */
  async listArtifact(run: StoredRun, wanted: ArtifactName, signal: AbortSignal): Promise<string[]> {
    const place = placeOfArtifact(run, wanted);
    return (await this.#backend()).listArtifact(run, place, signal).catch(unreadable(wanted));
  }

  /** Its pods, claims and budgets that exist. */
  async children(run: StoredRun): Promise<Child[]> {
    return (await this.#backend()).children(run);
  }

  async why(run: StoredRun, question: Question = {}): Promise<Explanation> {
    return (await import("./why.ts")).explain(await this.#backend(), run, question);
  }

  /** What the run has created, and where each thing stands. */
  async resources(run: StoredRun): Promise<Resource[]> {
    const { lacksChildren, resourcesOf } = await import("../views/ledger.ts");
    return resourcesOf(run, lacksChildren(run) ? await this.children(run) : []);
  }

  /**
   * Stops, terminates, suspends, resumes or deletes runs, with one result for each. All are found before any is changed,
   * so a mistyped name changes nothing. After that, one that fails does not keep the others back.
   */
  async *change(
    runs: readonly RunReference[] | { readonly olderMs: number },
    request: ChangeRequest,
    options: RemovalOptions & Confirmation = {},
  ): AsyncGenerator<ChangeResult> {
    const { renewed: given = [], yes } = options;
    const { report } = this.#feedback;
    const renewed = given.length > 0 ? (await import("../model/input/supplied.ts")).checkRenewed(given, report) : [];
    const handles = [...(await this.#select(runs, purposeOf(request, yes)))];
    // Housekeeping would try the teardowns of these without their Secrets, or finish a deletion that is asked for again.
    if (request.change === "delete") await this.keepHouse({ spared: handles });
    for (const handle of handles) {
      yield await this.#apply(handle, request, { ...options, renewed });
    }
  }

  /** Resolves to what can be said of the run afterwards. */
  async changeOne(reference: RunReference, request: ChangeRequest, options: RemovalOptions = {}): Promise<string> {
    const handle = await locateRun(await this.#backend(), reference, purposeOf(request), this.#feedback);
    const result = await this.#apply(handle, request, options);
    if ("error" in result) throw result.error;
    return result.message;
  }

  /**
   * Gives up what a run owes: what is named, or else all that is blocked by a failure of its own. Resolves to those
   * entries, as they were. It keeps house itself, so that nothing is tried once more just before it is given up.
   */
  async abandon(reference: RunReference, names: readonly string[], { yes }: Confirmation = {}): Promise<LedgerEntry[]> {
    const asked = { change: "abandon" as const, names: [...names] };
    const handle = await locateRun(await this.#backend(), reference, purposeOf(asked, yes), this.#feedback);
    await this.keepHouse({ spared: [handle] });
    const [{ chooseAbandoned }, run] = [await import("../engine/edits/abandon.ts"), await handle.read()];
    const chosen = catching(ActionRefusal, () => chooseAbandoned(run, asked));
    if (chosen instanceof ActionRefusal) throw failureOf(handle, asked, chosen);
    const entries = chosen.map(([, entry]) => entry);
    const blockedBy = entries.reduce((latest, { since }) => Math.max(latest, since), 0);
    const result = await this.#apply(handle, { ...asked, blockedBy }, {});
    if ("error" in result) throw result.error;
    return entries;
  }

  /** `restart` selects steps to run again even if they succeeded. */
  async retry(
    reference: RunReference,
    request: RepeatRequest & { readonly restart?: string } = {},
  ): Promise<StartedRun> {
    const { restart, parameters = new Map<string, string>(), yes } = request;
    const handle = await locateRun(await this.#backend(), reference, { verb: "retry", yes }, this.#feedback);
    return (await import("./starting.ts")).retry(handle, { restart, parameters }, request, this.#feedback.report);
  }

  async resubmit(
    reference: RunReference,
    request: RepeatRequest & Pick<Overrides, "labels"> = {},
  ): Promise<StartedRun> {
    const { parameters = new Map<string, string>(), labels, yes } = request;
    const handle = await locateRun(await this.#backend(), reference, { verb: "resubmit", yes }, this.#feedback);
    const { checkAsNew } = await import("./starting.ts");
    return handle.resubmit(checkAsNew(await handle.read(), { parameters, labels }, this.#feedback.report), request);
  }

  async close(): Promise<void> {
    (await this.#opening?.catch(() => undefined))?.close();
  }

  #backend(): Promise<Backend> {
    const [caller, feedback] = [this.#caller, this.#feedback];
    return (this.#opening ??=
      caller.backend === "local"
        ? import("../backends/local/backend.ts").then(({ LocalBackend }) => new LocalBackend(caller, feedback))
        : import("../backends/kubernetes/backend.ts").then(({ openBackend }) => openBackend(caller, feedback)));
  }

  async #checkSubmission(request: SubmitRequest): Promise<Submission> {
    const { checkSubmission } = await import("./starting.ts");
    return checkSubmission(request, this.#caller, () => this.#backend(), this.#feedback.report);
  }

  async #apply(handle: RunHandle, request: ChangeRequest, options: RemovalOptions): Promise<ChangeResult> {
    this.#feedback.say("progress", `${CHANGE_WORDS[request.change].doing} ${handle.title}`);
    try {
      const effect = await handle.change(request, options);
      const wantsItEnded = request.change === "stop" || request.change === "terminate";
      if (effect === "late" && !wantsItEnded) throw new ActionRefusal("it has already ended");
      if (effect === "gone" && request.change === "abandon") throw new ActionRefusal("it is already gone");
      return { message: `${handle.shownAs} ${describeEffect(request, effect)}` };
    } catch (cause) {
      return { error: failureOf(handle, request, cause) };
    }
  }

  async #select(runs: Parameters<RunService["change"]>[0], purpose: Purpose): Promise<Iterable<RunHandle>> {
    const backend = await this.#backend();
    if ("olderMs" in runs) {
      const ended = await backend.endedBefore(Date.now() - runs.olderMs);
      const { home, description } = backend.place;
      if (ended.length === 0)
        this.#feedback.say("info", `No ${home ? "local run" : `run in ${description}`} ended that long ago.`);
      return ended;
    }
    const byId = new Map<string, RunHandle>();
    for (const reference of runs) {
      const handle = await locateRun(backend, reference, purpose, this.#feedback);
      byId.set(handle.id, handle);
    }
    return byId.values();
  }
}
