// One run, stored as its Workflow object.
import * as z from "zod";
import { hasStatus, isNotFound } from "../../../kube/api-error.ts";
import { type RateLimit, TokenBucket } from "../../../kube/rate-limit.ts";
import { type Target, WORKFLOWS } from "../../../kube/resources.ts";
import { storedMetadataSchema } from "../../../model/children/child.ts";
import { isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import { PortError, type RunStore } from "../../../reconciler/ports.ts";
import { refuse, refuseSave } from "../refusals.ts";
import { type Compression, type Damage, decodeRun, RunEncoder } from "./run-codec.ts";
import { belongsTo, type RunScope } from "./selectors.ts";

/**
 * In bytes. etcd keeps every version of the last five minutes or more, and stops all writes when it is full. A large
 * run whose steps end one after another would fill it.
 */
const WRITE_ALLOWANCE: RateLimit = { qps: 2_000_000, burst: 20_000_000 };

/** Enough to tell which run an object is, and which version of it. */
export const runHeaderSchema = z.object({
  metadata: storedMetadataSchema.pick({ name: true, namespace: true, uid: true, resourceVersion: true, labels: true }),
});

export interface ClusterStoreOptions extends RunScope {
  readonly compression: Compression;
  /** Called before a run with a partly unreadable status is handed out. That run must be ended, never continued. */
  readonly onUnreadable: (message: string) => void;
  /** The run now carries another instance's label. It is not gone, but neither it nor its children are ours to touch. */
  readonly onForeign: () => void;
}

export class ClusterStore implements RunStore {
  readonly #options: ClusterStoreOptions;
  readonly #target: Target;
  readonly #encoder: RunEncoder;
  readonly #allowance: TokenBucket;
  #throttledUntil = 0;
  #damage: Damage | undefined;

  constructor(options: ClusterStoreOptions) {
    const { name, namespace, uid } = options.run;
    this.#options = options;
    this.#target = { resource: WORKFLOWS, namespace, name, flow: uid };
    this.#encoder = new RunEncoder(options.compression);
    this.#allowance = new TokenBucket(WRITE_ALLOWANCE, options.clock);
  }

  get throttledUntil(): number {
    return this.#throttledUntil;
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

  async save(run: StoredRun, changedNodeIds: ReadonlySet<string>): Promise<string> {
    // Until the run has ended the damage stays. Without it, a restart would find a sound run whose steps had not begun.
    const damaged = isFinal(run.status?.phase) ? undefined : this.#damage?.fields;
    const json = this.#encoder.encode(run, changedNodeIds, damaged);
    const debtMs = this.#allowance.take(json.length);
    this.#throttledUntil = debtMs > 0 ? this.#options.clock.now() + debtMs : 0;
    const saved = await this.#options.client
      .updateFromJson(this.#target, json, { metadataOnly: true })
      .catch(refuseSave);
    return runHeaderSchema.parse(saved).metadata.resourceVersion;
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
