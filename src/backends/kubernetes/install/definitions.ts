// Puts our custom resource definitions on a cluster, beside or in place of earlier ones of ours, never over another's.
import * as z from "zod";
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { CRDS, type Target } from "../../../kube/resources.ts";
import { customResourceDefinitions } from "../../../model/manifest/crd.ts";
import { type Clock, pause } from "../../../util/clock.ts";
import { isOurDefinition } from "./authorship.ts";
import { recordDefinitions } from "./record-definitions.ts";

const VERSION = "v1alpha1";
/** The API server writes a definition's status just after it is stored, and two installs may run at once. */
const MAX_CONFLICTS = 5;
const ESTABLISH_TIMEOUT_MS = 60_000;
const ESTABLISH_POLL_MS = 100;

const definitionSchema = z.looseObject({
  metadata: z.looseObject({
    name: z.string(),
    generation: z.number().optional(),
    deletionTimestamp: z.string().optional(),
  }),
  spec: z.looseObject({
    versions: z.array(
      z.looseObject({
        name: z.string(),
        served: z.boolean(),
        subresources: z.looseObject({ status: z.unknown().optional() }).optional(),
      }),
    ),
  }),
  status: z
    .looseObject({
      conditions: z
        .array(z.looseObject({ type: z.string(), status: z.string(), message: z.string().optional() }))
        .nullish(),
    })
    .optional(),
});

export type Definition = z.infer<typeof definitionSchema>;

/** `foreign`: someone else's definition of that name is there, will do, and was left as it is. */
export type Outcome = "created" | "updated" | "unchanged" | "foreign";

export function ourDefinitions(): Definition[] {
  return [...customResourceDefinitions(), ...recordDefinitions()].map((object) => definitionSchema.parse(object));
}

/** Resolves once the API server serves the kind. */
export async function installDefinition(client: KubeClient, clock: Clock, definition: Definition): Promise<Outcome> {
  const target = { resource: CRDS, name: definition.metadata.name };
  for (let conflicts = 0; ; conflicts++) {
    try {
      const outcome = await write(client, target, definition);
      await untilEstablished(client, clock, target);
      return outcome;
    } catch (error) {
      if (!hasStatus(error, 409) || conflicts === MAX_CONFLICTS) throw error;
    }
  }
}

async function write(client: KubeClient, target: Target, definition: Definition): Promise<Outcome> {
  const existing = definitionSchema.optional().parse(await client.get(target));
  if (existing === undefined) {
    await client.create(target, definition);
    return "created";
  }
  if (existing.metadata.deletionTimestamp)
    throw new Error(`${target.name} is being deleted. Try again once it is gone.`);
  if (!isOurDefinition(existing)) {
    const wanted = statusStyleOf(definition);
    if (statusStyleOf(existing) === wanted) return "foreign";
    throw new Error(
      `${target.name} belongs to another installation, and does not serve ${VERSION} ${wanted} a status subresource`,
    );
  }
  const updated = definitionSchema.parse(await client.update(target, { ...existing, spec: definition.spec }));
  return updated.metadata.generation === existing.metadata.generation ? "unchanged" : "updated";
}

/** Whether our version is served with or without a status subresource, which decides how a status is written. */
function statusStyleOf({ spec }: Definition): "with" | "without" | undefined {
  const version = spec.versions.find(({ name, served }) => name === VERSION && served);
  return version && (version.subresources?.status === undefined ? "without" : "with");
}

async function untilEstablished(client: KubeClient, clock: Clock, target: Target): Promise<void> {
  const deadline = clock.now() + ESTABLISH_TIMEOUT_MS;
  for (;;) {
    const conditions = definitionSchema.optional().parse(await client.get(target))?.status?.conditions ?? [];
    if (conditions.some(({ type, status }) => type === "Established" && status === "True")) return;
    const clash = conditions.find(({ type, status }) => type === "NamesAccepted" && status === "False");
    if (clash) throw new Error(`${target.name} cannot be served: ${clash.message}`);
    if (clock.now() >= deadline) throw new Error(`${target.name} is not served after ${ESTABLISH_TIMEOUT_MS / 1000}s`);
    await pause(clock, ESTABLISH_POLL_MS);
  }
}
