// Finds other controllers that would drive the same runs, as far as our rights let us see.
import * as z from "zod";
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient, ListOptions } from "../../../kube/client.ts";
import { DEPLOYMENTS, LEASES, PODS, type Resource, WORKFLOWS } from "../../../kube/resources.ts";
import { FINALIZERS, hasFinalizer, LABEL } from "../../../model/keys.ts";
import { ControllerConflictError } from "../../../model/service-errors.ts";
import { instanceSelector } from "../adapters/selectors.ts";
import type { ServingChoice } from "../connect.ts";
import { type Assignment, describeScope, installationSelector, overlap, servedBy } from "./identity.ts";
import { headerSchema, listIfServed, listVisible } from "./survey.ts";

const ARGO_PROGRAM = "workflow-controller";
/** An Argo controller that has an instance ID adds it to this name. */
export const ARGO_LEASE = ARGO_PROGRAM;
/** Unlike the election, this compares two machines' clocks. */
const CLOCK_SKEW_MS = 5000;

const words = z.array(z.string()).default([]);
const podSpecSchema = z.object({
  containers: z.array(z.object({ name: z.string(), image: z.string().default(""), command: words, args: words })),
});
const podSchema = headerSchema.extend({ spec: podSpecSchema });
const deploymentSchema = headerSchema.extend({
  spec: z.object({ replicas: z.number().optional(), template: z.object({ spec: podSpecSchema }) }),
});
export const leaseSchema = headerSchema.extend({
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      renewTime: z.string().nullish(),
      leaseDurationSeconds: z.number().optional(),
    })
    .default({}),
});

interface Sighting {
  readonly evidence: string;
  readonly home: string;
  readonly served: string | undefined;
}

/** Resolves to the evidence of an Argo controller that serves one of our namespaces. */
export async function findArgo(
  client: KubeClient,
  served: string | undefined,
  now: number,
): Promise<string | undefined> {
  const look = async (
    resource: Resource,
    selectors: ListOptions,
    read: (item: unknown) => Sighting[],
  ): Promise<Sighting[]> => (await listVisible(client, { resource, fallback: served }, selectors, read)).flat();
  const [deployments, pods, leases] = await Promise.all([
    look(DEPLOYMENTS, {}, (item) => {
      const { metadata, spec } = deploymentSchema.parse(item);
      return spec.replicas === 0 ? [] : sightArgo("Deployment", metadata, spec.template.spec);
    }),
    // The controller may not list Deployments, but it may list pods.
    look(
      PODS,
      { labelSelector: `app=${ARGO_PROGRAM}`, fieldSelector: "status.phase=Running", mayBeStale: true },
      (item) => {
        const { metadata, spec } = podSchema.parse(item);
        return sightArgo("pod", metadata, spec);
      },
    ),
    look(LEASES, { fieldSelector: `metadata.name=${ARGO_LEASE}` }, (item) => sightHolder(item, now, () => undefined)),
  ]);
  const programs = [...deployments, ...pods];
  // A lease does not say which namespaces are served, so it counts only where nothing else does.
  const unexplained = leases.filter(({ home }) => !programs.some((program) => program.home === home));
  return [...programs, ...unexplained].find((sighting) => overlap(sighting.served, served))?.evidence;
}

/** Describes a live controller of our own instance whose lease is elsewhere, so that no election would keep us apart. */
export async function findTwin(client: KubeClient, assignment: Assignment, now: number): Promise<string | undefined> {
  const selectors = { labelSelector: installationSelector(assignment.instanceId) };
  const holders = await listVisible(client, { resource: LEASES, fallback: undefined }, selectors, (item) =>
    sightHolder(item, now, servedBy),
  );
  const twin = holders
    .flat()
    .find(({ home, served }) => home !== assignment.home && overlap(served, assignment.served));
  return twin && `${twin.evidence}, for ${describeScope(twin.served)}`;
}

function sightArgo(
  kind: string,
  { name, namespace }: { name: string; namespace: string },
  { containers }: z.infer<typeof podSpecSchema>,
): Sighting[] {
  const program = containers.find((container) =>
    [name, container.name, container.image, container.command[0]].some((text) => text?.includes(ARGO_PROGRAM)),
  );
  if (!program) return [];
  const line = [...program.command, ...program.args].join(" ");
  const managed = /--managed-namespace[= ]([a-z\d-]+)/.exec(line)?.[1] ?? namespace;
  const served = /--namespaced(=true)?( |$)/.test(line) ? managed : undefined;
  return [{ evidence: `${kind} ${namespace}/${name}`, home: namespace, served }];
}

export function isHeld({ spec }: z.infer<typeof leaseSchema>, now: number): boolean {
  const expiresAt = Date.parse(spec.renewTime ?? "") + (spec.leaseDurationSeconds ?? 0) * 1000;
  return Boolean(spec.holderIdentity) && now < expiresAt + CLOCK_SKEW_MS;
}

function sightHolder(item: unknown, now: number, scopeOf: typeof servedBy): Sighting[] {
  const lease = leaseSchema.parse(item);
  const { metadata, spec } = lease;
  const evidence = `Lease ${metadata.namespace}/${metadata.name}, held by ${spec.holderIdentity}`;
  return isHeld(lease, now) ? [{ evidence, home: metadata.namespace, served: scopeOf(metadata) }] : [];
}

/** Two controllers that drive one run would each start its steps. */
export async function refuseConflictingControllers(
  client: KubeClient,
  assignment: Assignment,
  { takeOver, isArgosInstance }: Pick<ServingChoice, "takeOver" | "isArgosInstance">,
): Promise<void> {
  const sharesArgosRuns = (assignment.instanceId === undefined || isArgosInstance) && !takeOver;
  const [argo, twin] = await Promise.all([
    sharesArgosRuns ? findArgo(client, assignment.served, Date.now()) : undefined,
    findTwin(client, assignment, Date.now()),
  ]);
  if (argo) {
    throw new ControllerConflictError(
      `an Argo controller is present (${argo}), and both would drive the same workflows. Give --instance-id to take ` +
        "only the workflows that carry it, or --take-over if Argo's is being removed or has an instance ID of its own.",
      argo,
    );
  }
  if (twin) {
    throw new ControllerConflictError(
      `another controller of this instance holds a lease (${twin}). Stop it and let that run out, or give one of the two an --instance-id.`,
      twin,
    );
  }
}

/**
 * The runs that Argo has under way, as `namespace/name` and as far as our rights let us see. Their pods lack our label,
 * so a controller would take them for lost and start them again.
 */
export async function findArgoRuns(
  client: KubeClient,
  { instanceId, served: namespace }: Assignment,
): Promise<string[]> {
  const instance = instanceSelector(instanceId);
  try {
    const running = { labelSelector: `${LABEL.phase}=Running,${instance}` };
    const runs = await listIfServed(client, { resource: WORKFLOWS, namespace }, running, (item) => {
      const { metadata } = headerSchema.parse(item);
      return hasFinalizer(metadata, FINALIZERS.cleanup) ? [] : [`${metadata.namespace}/${metadata.name}`];
    });
    const unguarded = runs.flat();
    if (unguarded.length === 0) return [];
    // A run of ours can have lost its finalizer, so it is the pods that tell.
    const argos = { labelSelector: `${LABEL.workflow},!${LABEL.runUid},${instance}` };
    const owners = await client.list({ resource: PODS, namespace }, argos, (item) => {
      const { metadata } = headerSchema.parse(item);
      return `${metadata.namespace}/${metadata.labels[LABEL.workflow]}`;
    });
    const withPods = new Set(owners);
    return unguarded.filter((run) => withPods.has(run));
  } catch (error) {
    if (hasStatus(error, 403)) return [];
    throw error;
  }
}
