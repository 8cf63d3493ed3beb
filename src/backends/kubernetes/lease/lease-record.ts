// Reads and writes one Lease. Every write names the version that it replaces, so two writers cannot both succeed.
import * as z from "zod";
import type { KubeClient } from "../../../kube/client.ts";
import { LEASES, type Target } from "../../../kube/resources.ts";

const leaseSchema = z.looseObject({
  metadata: z.looseObject({ resourceVersion: z.string() }),
  spec: z
    .looseObject({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.number().optional(),
      leaseTransitions: z.number().optional(),
      renewTime: z.string().nullish(),
    })
    .default({}),
});

export type Lease = z.infer<typeof leaseSchema>;

export interface LeasePlace {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
}

export class LeaseRecord {
  readonly #client: KubeClient;
  readonly #place: LeasePlace;
  readonly #target: Target;

  constructor(client: KubeClient, place: LeasePlace) {
    this.#client = client;
    this.#place = place;
    this.#target = { resource: LEASES, namespace: place.namespace, name: place.name };
  }

  async read(): Promise<Lease | undefined> {
    return leaseSchema.optional().parse(await this.#client.get(this.#target));
  }

  /** Takes it or renews it. The times are for people to read: no decision compares them with a clock. */
  async claim(seen: Lease | undefined, holderIdentity: string, durationMs: number, now: number): Promise<Lease> {
    const time = new Date(now).toISOString().replace("Z", "000Z");
    const renewal = { holderIdentity, leaseDurationSeconds: Math.ceil(durationMs / 1000), renewTime: time };
    if (seen === undefined) {
      const spec = { ...renewal, acquireTime: time, leaseTransitions: 0 };
      const lease = { apiVersion: LEASES.apiVersion, kind: "Lease", metadata: this.#place, spec };
      return leaseSchema.parse(await this.#client.create(this.#target, lease));
    }
    const isRenewal = seen.spec.holderIdentity === holderIdentity;
    const transition = isRenewal ? {} : { acquireTime: time, leaseTransitions: (seen.spec.leaseTransitions ?? 0) + 1 };
    const spec = { ...seen.spec, ...renewal, ...transition };
    return leaseSchema.parse(await this.#client.update(this.#target, { ...seen, spec }));
  }

  async vacate(seen: Lease): Promise<void> {
    await this.#client.update(this.#target, { ...seen, spec: { ...seen.spec, holderIdentity: "" } });
  }
}
