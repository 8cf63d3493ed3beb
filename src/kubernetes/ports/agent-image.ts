import type { PodManifest } from "../../engine/children/manifests.ts";
import { AGENT_IMAGE } from "../../engine/keys.ts";
import type { Container } from "../../manifest/schema/kubernetes.ts";
import { PortError } from "../../runner/ports.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";

/** Known without asking a registry. */
export const AGENT_ENTRYPOINT: ImageEntrypoint = { entrypoint: ["wakeless"], cmd: [] };

/** Puts the configured image in place of the name that stands for it. */
export function withAgentImage(pod: PodManifest, image: string | undefined): PodManifest {
  const named = (container: Container): Container => {
    if (container.image !== AGENT_IMAGE) return container;
    if (image !== undefined) return { ...container, image };
    throw new PortError(
      "denied",
      "artifacts, and resource, HTTP and data templates, need Wakeless's own image, and the controller has none: " +
        "set `image` in its configuration",
    );
  };
  const { containers, initContainers } = pod.spec;
  const spec = { ...pod.spec, containers: containers.map(named) };
  return { ...pod, spec: initContainers ? { ...spec, initContainers: initContainers.map(named) } : spec };
}
