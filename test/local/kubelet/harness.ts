// A LocalPlatform with a watcher in the reconciler's place. It needs no vitest, so a process of its own can use it too.
import { EventEmitter, once } from "node:events";
import { LocalPlatform } from "../../../src/backends/local/kubelet/local-platform.ts";
import type { Child, Pod } from "../../../src/model/children/child.ts";
import type { ChildManifest } from "../../../src/model/children/manifests.ts";
import type { RunEvent } from "../../../src/model/effects.ts";
import { ANNOTATION, FINALIZERS, SCHEDULING_GATE } from "../../../src/model/keys.ts";

let serial = 0;

export function manifestOf(kind: string, name: string, spec = {}, metadata = {}) {
  return {
    kind,
    metadata: { name, namespace: "local", labels: {}, ownerReferences: [], ...metadata },
    spec,
  } as ChildManifest;
}

/** A gated pod with our finalizer, as the engine makes it. Its standard output and `files` are captured. */
export function pod(container, { spec = {}, files = [], annotations = {}, name = `pod-${++serial}` } = {}) {
  return manifestOf(
    "Pod",
    name,
    {
      schedulingGates: [{ name: SCHEDULING_GATE }],
      containers: [{ name: "main", image: "busybox:1", ...container }],
      ...spec,
    },
    {
      labels: { team: "data" },
      finalizers: [FINALIZERS.result],
      annotations: { [ANNOTATION.capture]: JSON.stringify({ result: true, files }), ...annotations },
    },
  );
}

/** `$` is doubled, so the script reaches the shell as it is written. */
export function sh(script: string, container = {}) {
  return { command: ["sh", "-c", script.replaceAll("$", () => "$$")], ...container };
}

export const stateOf = (child) => child?.status.containerStatuses?.[0].state;

export class Harness {
  readonly platform: LocalPlatform;
  readonly folder: string;
  readonly changes: Child[] = [];
  readonly gone: string[] = [];
  readonly events: RunEvent[] = [];
  readonly #output = new Map<string, string>();
  readonly #news = new EventEmitter().setMaxListeners(0);

  constructor(folder: string, runtime, options = {}) {
    this.folder = folder;
    const heard = (_news: unknown) => this.#news.emit("news");
    this.platform = new LocalPlatform({
      runFolder: folder,
      run: { name: "run", namespace: "local", uid: "run-uid" },
      runtime,
      supplied: [],
      onChanged: (child) => heard(this.changes.push(child)),
      onGone: (child) => heard(this.gone.push(child.metadata.name)),
      onEvent: (event) => heard(this.events.push(event)),
      onOutput: (from, stream, chunk) =>
        heard(this.#output.set(`${from.metadata.uid} ${stream}`, this.outputOf(from, stream) + chunk.toString())),
      ...options,
    });
  }

  outputOf(child, stream = "stdout") {
    return this.#output.get(`${child.metadata.uid} ${stream}`) ?? "";
  }

  async until(condition) {
    while (!condition()) await once(this.#news, "news");
    return condition();
  }

  /** The first reported version of the child that meets the condition. */
  seen(child, condition) {
    return this.until(() => this.changes.find((seen) => seen.metadata.uid === child.metadata.uid && condition(seen)));
  }

  ended(child) {
    return this.seen(child, ({ status }) => ["Succeeded", "Failed"].includes(status.phase));
  }

  async waiting(child, reason: string) {
    return stateOf(await this.seen(child, (seen) => stateOf(seen)?.waiting?.reason === reason)).waiting.message;
  }

  async start(manifest) {
    return this.platform.ungate((await this.platform.create(manifest)) as Pod);
  }

  /** Resolves to the pod's present state once it has printed "ready". */
  async startUntilReady(manifest) {
    const started = await this.start(manifest);
    await this.until(() => this.outputOf(started).includes("ready"));
    await this.seen(started, ({ status }) => status.phase === "Running");
    return this.platform.refresh(started);
  }

  async run(manifest) {
    const ended = await this.ended(await this.start(manifest));
    const { outputs, transfers } = await this.platform.collect(ended);
    const stderr = this.outputOf(ended, "stderr");
    return { pod: ended, ...stateOf(ended).terminated, stdout: outputs.result?.content, stderr, outputs, transfers };
  }
}
