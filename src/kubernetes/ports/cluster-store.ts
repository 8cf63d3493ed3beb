// One run, stored as its Workflow object.
import { z } from "zod";
import { storedMetadataSchema } from "../../engine/children/child.ts";
import { isFinal, type StoredRun } from "../../engine/status/stored-run.ts";
import { PortError, type RunStore } from "../../runner/ports.ts";
import { messageOf } from "../../runner/message-of.ts";
import { hasStatus, isNotFound } from "../api/api-error.ts";
import type { KubeClient } from "../api/client.ts";
import { type Target, WORKFLOWS } from "../api/resources.ts";
import { refuse } from "./refusals.ts";
import { type Compression, type Damage, decodeRun, encodeRun } from "./run-codec.ts";
import { belongsTo, type RunRef } from "./selectors.ts";

/** Enough to tell which run an object is, and which version of it. */
export const runHeaderSchema = z.object({
  metadata: storedMetadataSchema.pick({ name: true, namespace: true, uid: true, resourceVersion: true, labels: true }),
});

export interface ClusterStoreOptions {
  readonly client: KubeClient;
  readonly run: RunRef;
  readonly instanceId: string | undefined;
  readonly compression: Compression;
  /** Called before a run with a partly unreadable status is handed out. That run must be ended, never continued. */
  readonly onUnreadable: (message: string) => void;
  /** The run now carries another instance's label. It is not gone, but neither it nor its children are ours to touch. */
  readonly onForeign: () => void;
}

export class ClusterStore implements RunStore {
  readonly #options: ClusterStoreOptions;
  readonly #target: Target;
  #damage: Damage | undefined;

  constructor(options: ClusterStoreOptions) {
    const { name, namespace, uid } = options.run;
    this.#options = options;
    this.#target = { resource: WORKFLOWS, namespace, name, flow: uid };
  }

  async load(): Promise<StoredRun | undefined> {
    const { client, run, instanceId } = this.#options;
    const object = await client.get(this.#target).catch(refuse);
    if (object === undefined) return undefined;
    const { uid, labels } = runHeaderSchema.parse(object).metadata;
    if (uid !== run.uid) return undefined;
    if (belongsTo(instanceId, labels)) return this.read(object);
    this.#options.onForeign();
    throw new PortError("denied", "the run belongs to another controller instance");
  }

  /** Reads a copy of this run that came from elsewhere, such as a watch. */
  read(object: unknown): StoredRun {
    const { run, damage } = decodeRun(object);
    this.#damage = damage;
    if (damage) this.#options.onUnreadable(damage.message);
    return run;
  }

  async save(run: StoredRun): Promise<string> {
    const object = encodeRun(run, this.#options.compression);
    // Until the run has ended the damage stays. Without it, a restart would find a sound run whose steps had not begun.
    if (this.#damage && !isFinal(run.status?.phase)) object.status = { ...object.status, ...this.#damage.fields };
    try {
      return runHeaderSchema.parse(await this.#options.client.update(this.#target, object)).metadata.resourceVersion;
    } catch (error) {
      if (isNotFound(error)) throw new PortError("conflict", messageOf(error), { cause: error });
      return refuse(error);
    }
  }

  async delete(resourceVersion: string): Promise<void> {
    const { client, run } = this.#options;
    try {
      await client.delete(this.#target, { propagationPolicy: "Background", uid: run.uid, resourceVersion });
    } catch (error) {
      if (isNotFound(error)) return;
      // A conflict means that the run has changed, or that its name has passed to another.
      if (!hasStatus(error, 409) || (await this.load()) !== undefined) refuse(error);
    }
  }
}
