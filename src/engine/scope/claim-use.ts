// Which of a run's `volumeClaimTemplates` a template may use. In doubt, it does.
import * as z from "zod";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import { lenient } from "../../model/manifest/schema/fields.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { workflowSpecSchema } from "../../model/manifest/schema/workflow.ts";
import { executedSpec } from "../../model/run/spec.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";

const { volumes, volumeClaimTemplates, podSpecPatch } = workflowSpecSchema.shape;
export const storageSchema = lenient({ volumes, volumeClaimTemplates, podSpecPatch });

/** The names of the claims themselves. With no `templates`, nobody can tell what will run. */
export function claimsUsedBy(templates: readonly Template[] | undefined, run: StoredRun): string[] | undefined {
  const claims = run.status?.persistentVolumeClaims;
  if (!claims) return undefined;
  const spec = storageSchema.parse(executedSpec(run));
  return claims
    .filter(({ name }) => templates?.some((template) => mayUse(template, name, spec)) ?? true)
    .map(({ persistentVolumeClaim }) => persistentVolumeClaim.claimName);
}

export function mayUse(template: Template, claim: string, spec: z.infer<typeof storageSchema>): boolean {
  const { container, script, containerSet, initContainers = [], sidecars = [], resource } = template;
  const containers = [container, script, ...(containerSet?.containers ?? []), ...initContainers, ...sidecars];
  const mounts = [
    ...(containerSet?.volumeMounts ?? []),
    ...containers.flatMap((each) => [...(each?.volumeMounts ?? []), ...(each?.volumeDevices ?? [])]),
  ];
  const declared = [...(template.volumes ?? []), ...(spec.volumes ?? [])];
  const isMounted = mounts.some(({ name }) => {
    if (name === claim || hasTag(name) || hasTag(claim)) return true;
    const claimName = declared.find((volume) => volume.name === name)?.persistentVolumeClaim?.claimName ?? "";
    return hasTag(claimName) || claimName.endsWith(`-${claim}`);
  });
  const texts = [template.podSpecPatch, spec.podSpecPatch, resource?.manifest];
  return isMounted || texts.some((text) => /claimName|volumeMounts|volumeDevices/.test(text ?? ""));
}
