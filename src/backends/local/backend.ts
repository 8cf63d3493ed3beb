// Runs on this machine. A live one is changed by asking the process that owns it.
import type { Feedback } from "../../model/feedback.ts";
import type { Origin } from "../../model/input/documents.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import type { ChangeEffect } from "../../model/run/actions.ts";
import type { RunName } from "../../model/run/summary.ts";
import { UsageError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import type {
  Backend,
  LocalCaller,
  RemovalOptions,
  RunHandle,
  StartedRun,
  StartOptions,
  Submission,
} from "../backend.ts";
import { deleteRun, readStored, requestChange } from "./change.ts";
import { findHome, type RunEntry } from "./home.ts";
import { recover } from "./housekeeping.ts";
import { LocalReader } from "./reader/local-reader.ts";
import type { Means } from "./recovery.ts";
import type { Runner } from "./runner.ts";

const starting = (): Promise<typeof import("./attach.ts")> => import("./attach.ts");

/** What a server gives each run, in place of a command line. */
export interface Provisions extends Pick<StartOptions, "runtime" | "maxPods" | "renewed"> {
  readonly runner?: Runner;
}

export class LocalBackend extends LocalReader implements Backend {
  readonly #caller: LocalCaller & { readonly home: string };
  readonly #feedback: Feedback;
  readonly #provisions: Provisions;

  constructor(caller: LocalCaller, feedback: Feedback, provisions: Provisions = {}) {
    const { home = findHome(), plugins } = caller;
    const troubled = new Set<string>();
    super({ home, namespace: caller.namespace, supplied: provisions.renewed }, async (entry) => {
      if (troubled.has(entry.id)) return;
      await recover(entry, feedback.report, { plugins, leavesTeardowns: true }).catch((error: unknown) => {
        troubled.add(entry.id);
        feedback.report({
          severity: "warning",
          message: `could not clean up after run ${entry.id}: ${messageOf(error)}`,
        });
      });
    });
    this.#caller = { ...caller, home };
    this.#feedback = feedback;
    this.#provisions = provisions;
  }

  /** A local run takes its templates from the files that it is given. */
  async findOrigin(_origin: Origin): Promise<SourceDocument | undefined> {
    return undefined;
  }

  async submit(submission: Submission, options: StartOptions): Promise<StartedRun> {
    return (await starting()).submit(submission, { ...options, ...this.#provisions, ...this.#caller }, this.#feedback);
  }

  async locate({ name }: RunName, prefersLive: boolean): Promise<RunHandle | undefined> {
    const runs = prefersLive ? await this.listEntries() : [];
    const [newest, ...others] = runs.filter((run) => run.name === name && run.ending === undefined).reverse();
    if (others.length > 0) {
      const ids = others.map(({ id }) => id).join(", ");
      const message = `several live runs are named ${name}, and the name means the newest, not ${ids}`;
      this.#feedback.report({ severity: "notice", message });
    }
    const entry = newest ?? (await this.find(name));
    return entry && this.#handleOf(entry);
  }

  async endedBefore(timeMs: number): Promise<RunHandle[]> {
    const runs = await this.listEntries();
    return runs.filter(({ ending }) => ending && ending.endedAtMs <= timeMs).map((entry) => this.#handleOf(entry));
  }

  close(): void {}

  get #means(): Means {
    return { plugins: this.#caller.plugins, followTeardowns: this.#feedback.followTeardowns };
  }

  /** It reads no journal until it must, so that a damaged run can be deleted. */
  #handleOf(entry: RunEntry): RunHandle {
    const shownAs = this.shownNameOf(entry);
    return {
      id: entry.id,
      shownAs,
      title: `local run ${shownAs}`,
      async read() {
        const run = await readStored(entry);
        if (!run) throw new UsageError(`${entry.name} has been deleted`, { reason: "NotFound" });
        return run;
      },
      change: async (request, options) => {
        if (request.change === "delete") return this.#delete(entry, { ...options, ...this.#provisions });
        if (request.change !== "abandon") return requestChange(entry, request);
        return (await import("./abandon.ts")).abandon(entry, request, this.#means, this.#feedback.report);
      },
      retry: async (edit, input, options) =>
        (await starting()).retry(
          entry,
          edit,
          input,
          { ...options, ...this.#provisions, ...this.#caller },
          this.#feedback,
        ),
      resubmit: async (input, options) =>
        (await starting()).resubmit(entry, input, { ...options, ...this.#provisions, ...this.#caller }, this.#feedback),
    };
  }

  async #delete(entry: RunEntry, { renewed = [], force }: RemovalOptions): Promise<ChangeEffect> {
    const { report, say } = this.#feedback;
    const { forceRemoval, removeRun } = await import("./removal.ts");
    const removeUnowned = (): Promise<boolean> =>
      force
        ? forceRemoval(entry, (message) => report({ severity: "warning", message }))
        : removeRun(entry, { ...this.#means, documents: renewed });
    await deleteRun(entry, removeUnowned, () => say("progress", "Waiting for its steps to stop"));
    return "changed";
  }
}
