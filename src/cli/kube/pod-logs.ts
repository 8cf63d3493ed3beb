// Prints what the steps of a run on a cluster print. Best effort: a log that cannot be read is named, and no more.
import type { RunRef } from "../../backends/kubernetes/adapters/selectors.ts";
import type { KubeClient, Selectors } from "../../kube/client.ts";
import { Informer } from "../../kube/informer.ts";
import { type Collection, objectPath, PODS } from "../../kube/resources.ts";
import { type Pod, podSchema } from "../../model/children/child.ts";
import { ANNOTATION, LABEL, MAIN_CONTAINER } from "../../model/keys.ts";
import { DEFAULT_BACKOFF } from "../../util/backoff.ts";
import { messageOf } from "../../util/errors.ts";
import { FairQueue } from "../../util/fair-queue.ts";
import { systemClock } from "../../util/system-clock.ts";
import { stepLabel } from "../../views/steps/label.ts";
import { StepOutput } from "../progress/step-output.ts";
import { stderr, type Terminal } from "../terminal/terminal.ts";

const MAX_OPEN_LOGS = 64;
/** Once the run has ended, a log that stays silent this long is on a node that will not answer. */
const MAX_SILENCE_MS = 15_000;

export class PodLogs {
  readonly #client: KubeClient;
  readonly #run: RunRef;
  readonly #entrypoint: string;
  readonly #output: StepOutput;
  readonly #pods: Collection;
  readonly #selectors: Selectors;
  readonly #watch: Informer;
  readonly #queue = new FairQueue(MAX_OPEN_LOGS);
  /** By pod UID. */
  readonly #readings = new Map<string, Promise<void>>();
  readonly #connections = new Set<AbortController>();
  #silenceTimer: NodeJS.Timeout | undefined;
  #hasGivenUp = false;

  /** Starts at once. */
  constructor(client: KubeClient, run: RunRef, entrypoint: string, terminal: Terminal) {
    this.#client = client;
    this.#run = run;
    this.#entrypoint = entrypoint;
    this.#output = new StepOutput(terminal, stderr);
    this.#pods = { resource: PODS, namespace: run.namespace };
    this.#selectors = { labelSelector: `${LABEL.runUid}=${run.uid}` };
    this.#watch = new Informer({
      client,
      clock: systemClock,
      backoff: DEFAULT_BACKOFF,
      collection: this.#pods,
      selectors: this.#selectors,
      onChanged: (object) => this.#notice(podSchema.parse(object)),
      onGone: () => {},
      onListed: () => {},
      // `finish` looks once more, and reports it if that fails too.
      onError: () => {},
    });
    void this.#watch.start();
  }

  /** Prints what is still to come, once the run has ended. */
  async finish(): Promise<void> {
    this.#watch.stop();
    await this.#client
      .list(this.#pods, this.#selectors, (object) => this.#notice(podSchema.parse(object)))
      .catch((error: unknown) => stderr.line(`warning: some output may be missing: ${messageOf(error)}`, "yellow"));
    this.#silenceTimer = setTimeout(() => {
      this.#hasGivenUp = true;
      for (const connection of this.#connections) connection.abort();
    }, MAX_SILENCE_MS);
    await Promise.all(this.#readings.values());
    clearTimeout(this.#silenceTimer);
  }

  #notice({ metadata, status }: Pod): void {
    const state = status.containerStatuses?.find(({ name }) => name === MAIN_CONTAINER)?.state;
    if (!(state?.running ?? state?.terminated?.startedAt) || this.#readings.has(metadata.uid)) return;
    const nodeName = metadata.annotations?.[ANNOTATION.nodeName];
    const label = nodeName === undefined ? metadata.name : stepLabel(nodeName, this.#run.name, this.#entrypoint);
    const reading = this.#queue
      .run("", () => this.#read(metadata.name, label))
      .catch((error: unknown) =>
        stderr.line(`warning: cannot read the log of ${label}: ${messageOf(error)}`, "yellow"),
      );
    this.#readings.set(metadata.uid, reading);
  }

  async #read(pod: string, label: string): Promise<void> {
    if (this.#hasGivenUp) throw new Error("the cluster has stopped answering");
    const connection = new AbortController();
    const path = `${objectPath({ ...this.#pods, name: pod })}/log`;
    this.#connections.add(connection);
    try {
      await this.#client.stream(path, { container: MAIN_CONTAINER, follow: true }, connection, (line) => {
        this.#silenceTimer?.refresh();
        this.#output.write(pod, label, "stdout", Buffer.from(`${line}\n`));
      });
    } finally {
      this.#connections.delete(connection);
      this.#silenceTimer?.refresh();
      this.#output.end(pod);
    }
  }
}
