// What truly happened to each pod, whatever its object says and whether or not it still exists.
import type { VirtualTime } from "../../virtual-time.ts";
import type { Store } from "../api/store.ts";
import { hasFinished, isDeleting, isPod, type Pod } from "../objects.ts";
import type { Exit } from "./program.ts";

export interface Process {
  readonly container: string;
  readonly script: string;
  readonly pid: number;
  readonly isSidecar: boolean;
  /** `signalled` says that it was cut short. */
  ended?: { readonly at: number; readonly exit: Exit; readonly signalled: boolean };
}

export interface Disturbance {
  readonly at: number;
  /** `deadline` includes a deadline that was set afterwards in order to stop the pod. */
  readonly kind: "deletion" | "disruption" | "deadline" | "silence" | "tampering";
  readonly actor: string;
}

export interface PodRecord {
  /** As it was last stored. */
  pod: Pod;
  /** Those of the step itself, without any that Wakeless added. */
  readonly processes: Process[];
  readonly disturbances: Disturbance[];
  /** When its object first showed that it was no longer Pending. */
  leftPendingAt?: number;
  /** When its object first showed that it had finished, or that only sidecars were left. */
  reportedAt?: number;
}

function hasOnlySidecarsLeft({ pod, processes }: PodRecord): boolean {
  const sidecars = processes.filter(({ isSidecar }) => isSidecar).map(({ container }) => container);
  const statuses = pod.status.containerStatuses ?? [];
  return sidecars.length > 0 && statuses.every(({ name, state }) => state.terminated || sidecars.includes(name));
}

export class Ledger {
  readonly #records = new Map<string, PodRecord>();
  readonly #startListeners: ((record: PodRecord, process: Process) => void)[] = [];
  readonly #time: VirtualTime;
  #lastPid = 1000;

  constructor(store: Store, time: VirtualTime) {
    this.#time = time;
    store.subscribe(({ type, object, previous, actor }) => {
      if (!isPod(object)) return;
      const record = this.recordOf(object);
      const before = record.pod;
      record.pod = object;
      if (object.status.phase !== "Pending") record.leftPendingAt ??= time.now();
      if (hasFinished(object) || hasOnlySidecarsLeft(record)) record.reportedAt ??= time.now();
      if (previous === undefined) return;
      if (!isDeleting(before) && (isDeleting(object) || type === "DELETED")) this.disturb(object, "deletion", actor);
      if (object.spec.activeDeadlineSeconds !== before.spec.activeDeadlineSeconds) {
        this.disturb(object, "deadline", actor);
      }
    });
  }

  records(): PodRecord[] {
    return [...this.#records.values()];
  }

  recordOf(pod: Pod): PodRecord {
    const record = this.#records.get(pod.metadata.uid) ?? { pod, processes: [], disturbances: [] };
    this.#records.set(pod.metadata.uid, record);
    return record;
  }

  disturb(pod: Pod, kind: Disturbance["kind"], actor: string): void {
    this.recordOf(pod).disturbances.push({ at: this.#time.now(), kind, actor });
  }

  start(pod: Pod, container: string, script: string): Process {
    const record = this.recordOf(pod);
    const isSidecar = container !== "main" && pod.spec.containers.some(({ name }) => name === container);
    const process = { container, script, isSidecar, pid: ++this.#lastPid };
    record.processes.push(process);
    for (const listener of this.#startListeners) listener(record, process);
    return process;
  }

  onStart(listener: (record: PodRecord, process: Process) => void): void {
    this.#startListeners.push(listener);
  }
}
