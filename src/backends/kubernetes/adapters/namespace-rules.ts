// Fits the containers that we add to what a namespace admits. Few namespaces mind, so it learns only from a refusal.
import * as z from "zod";
import { type ApiError, hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { LIMIT_RANGES } from "../../../kube/resources.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { AGENT_IMAGE, HELPER_PREFIX } from "../../../model/keys.ts";
import { parseQuantity } from "../../../model/manifest/quantity.ts";
import type { Container } from "../../../model/manifest/schema/kubernetes.ts";
import { SharedReads } from "./shared-reads.ts";
import { mapContainers } from "../pods/helpers.ts";

const OUTSIDE_LIMIT_RANGE = /usage per Container is|ratio per Container is/;
/** OpenShift's words. It takes only the UIDs of the namespace's range, and gives one to a container that names none. */
const OUTSIDE_CONSTRAINTS = /unable to validate against any security context constraint/;
/** How many of the smallest amount make one unit, and the suffix of that amount. */
const GRAINS = { cpu: [1000, "m"], memory: [1, ""] } as const;

const quantities = z.record(z.string(), z.string()).default({});
const limitSchema = z.object({ type: z.string(), min: quantities, max: quantities, maxLimitRequestRatio: quantities });
const rangeSchema = z.object({ spec: z.object({ limits: z.array(limitSchema).nullish() }) });

type Limit = z.infer<typeof limitSchema>;

export class NamespaceRules {
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #reads = new SharedReads<Limit[][]>();
  #limits: readonly Limit[] = [];
  #assignsUids = false;

  constructor(client: KubeClient, namespace: string) {
    this.#client = client;
    this.#namespace = namespace;
  }

  /** Says whether the refusal is of a kind that `fit` may now avoid. */
  async learnFrom({ message }: ApiError): Promise<boolean> {
    if (OUTSIDE_CONSTRAINTS.test(message)) return (this.#assignsUids = true);
    if (!OUTSIDE_LIMIT_RANGE.test(message)) return false;
    const collection = { resource: LIMIT_RANGES, namespace: this.#namespace };
    const ranges = await this.#reads
      .read("", () => this.#client.list(collection, {}, (range) => rangeSchema.parse(range).spec.limits ?? []))
      .catch((error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error)));
    this.#limits = ranges.flat().filter(({ type }) => type === "Container");
    return true;
  }

  fit(pod: PodManifest): PodManifest {
    if (!this.#assignsUids && this.#limits.length === 0) return pod;
    return mapContainers(pod, (container) => {
      if (!container.name.startsWith(HELPER_PREFIX) && container.image !== AGENT_IMAGE) return container;
      const sized = withinLimits(container, this.#limits);
      return this.#assignsUids ? withAssignedUid(sized) : sized;
    });
  }
}

/** A ratio raises the request, since a lower limit could starve the container. */
function withinLimits(container: Container, rules: readonly Limit[]): Container {
  const [requests, limits] = [{ ...container.resources?.requests }, { ...container.resources?.limits }];
  for (const [name, [grains, suffix]] of Object.entries(GRAINS)) {
    const [request, limit] = [parseQuantity(requests[name]), parseQuantity(limits[name])];
    if (request === undefined || limit === undefined) continue;
    const all = (field: Exclude<keyof Limit, "type">): number[] =>
      rules.flatMap((rule) => parseQuantity(rule[field][name]) ?? []);
    const clamped = (amount: number): number =>
      Math.round(grains * Math.min(Math.max(amount, ...all("min")), ...all("max")));
    const leastRequest = Math.ceil(clamped(limit) / Math.min(...all("maxLimitRequestRatio")));
    requests[name] = `${Math.max(clamped(request), leastRequest)}${suffix}`;
    limits[name] = `${clamped(limit)}${suffix}`;
  }
  return container.resources ? { ...container, resources: { ...container.resources, requests, limits } } : container;
}

/** It then has the step's UID, and needs no capability to get at the step's files. */
function withAssignedUid(container: Container): Container {
  const own = { runAsUser: undefined, runAsNonRoot: true, capabilities: { drop: ["ALL"] } };
  return { ...container, securityContext: { ...container.securityContext, ...own } };
}
