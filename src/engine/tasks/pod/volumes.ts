import { substituteLeniently } from "../../../expression/tags.ts";
import { TemplateError } from "../../../model/errors.ts";
import { ANNOTATION, SCRIPT_PATH, SCRIPT_VOLUME } from "../../../model/keys.ts";
import type { Container, Volume, VolumeMount } from "../../../model/manifest/schema/kubernetes.ts";
import type { RunContext } from "../../context/frame.ts";
import { resolveFully } from "../../scope/resolve.ts";
import type { PodPlan } from "./plan.ts";

const lastSlash = SCRIPT_PATH.lastIndexOf("/");

export const SCRIPT_MOUNT: VolumeMount = { name: SCRIPT_VOLUME, mountPath: SCRIPT_PATH.slice(0, lastSlash) };

/** The kubelet writes the file from the pod's annotation, so a script needs no second container. */
const scriptVolume: Volume = {
  name: SCRIPT_VOLUME,
  downwardAPI: {
    defaultMode: 0o755,
    items: [
      {
        path: SCRIPT_PATH.slice(lastSlash + 1),
        fieldRef: { fieldPath: `metadata.annotations['${ANNOTATION.script}']` },
      },
    ],
  },
};

/** The volumes that these containers use, looked up in the template, the workflow, and then its claims. */
export function volumesFor(containers: readonly Container[], run: RunContext, plan: PodPlan): Volume[] | undefined {
  const { template, scope } = plan;
  const uses = containers.flatMap(({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices]);
  const volumes = Array.from(new Set(uses.map(({ name }) => name)), (name): Volume => {
    if (name === SCRIPT_VOLUME) return scriptVolume;
    const volume =
      template.volumes?.find((own) => own.name === name) ??
      resolveFully(
        run.spec.volumes?.find((shared) => substituteLeniently(shared.name, scope) === name),
        scope,
      ) ??
      run.record.status.persistentVolumeClaims?.find((claim) => claim.name === name);
    if (!volume) throw new TemplateError(`volume '${name}' not found in workflow spec`);
    return volume;
  });
  return volumes.length > 0 ? volumes : undefined;
}
