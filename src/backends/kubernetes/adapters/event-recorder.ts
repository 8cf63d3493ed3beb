import { formatTime } from "../../../expression/time.ts";
import { isNamespaceEnding } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { EVENTS, WORKFLOWS } from "../../../kube/resources.ts";
import type { RunEvent } from "../../../model/effects.ts";
import type { Clock } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import type { Logger } from "../../../util/logger.ts";
import type { RunRef } from "./selectors.ts";

const MAX_PENDING_EVENTS = 1000;
/** Few, so that events take little of the API server from the writes that matter. */
const MAX_EVENTS_IN_FLIGHT = 2;
const MAX_MESSAGE_LENGTH = 1024;
const COMPONENT = "wakeless";
const WORKFLOW = { apiVersion: WORKFLOWS.apiVersion, kind: "Workflow" };

/** Creates core Events, once each and without retries. When too many are waiting, new ones are dropped. */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #queue = new FairQueue(MAX_EVENTS_IN_FLIGHT);
  #pending = 0;
  #stopped = false;

  constructor(client: KubeClient, clock: Clock, log: Logger) {
    this.#client = client;
    this.#clock = clock;
    this.#log = log;
  }

  record(run: RunRef, event: RunEvent, about: { apiVersion: string; kind: string } = WORKFLOW): void {
    const { name, namespace, uid } = run;
    // A namespace that is being deleted takes no Event, and nothing else would name what is left in the store.
    if (event.reason === "ArtifactsAbandoned") this.#log.warn({ namespace, name }, event.message);
    if (this.#stopped || this.#pending >= MAX_PENDING_EVENTS) return;
    const time = formatTime(this.#clock.now());
    const object = {
      apiVersion: "v1",
      kind: "Event",
      metadata: { generateName: `${name}-`, namespace, annotations: event.annotations },
      involvedObject: { ...about, name, namespace, uid },
      type: event.type,
      reason: event.reason,
      message: event.message.slice(0, MAX_MESSAGE_LENGTH),
      source: { component: COMPONENT },
      reportingComponent: COMPONENT,
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    this.#pending++;
    this.#queue
      .run(uid, () => this.#client.create({ resource: EVENTS, namespace }, object))
      .finally(() => this.#pending--)
      .catch((error: unknown) => {
        if (this.#stopped || isNamespaceEnding(error)) return;
        this.#log.warn({ namespace, kind: about.kind, name, error: messageOf(error) }, "could not publish an event");
      });
  }

  stop(): void {
    this.#stopped = true;
    this.#queue.clear(new Error("stopped"));
  }
}
