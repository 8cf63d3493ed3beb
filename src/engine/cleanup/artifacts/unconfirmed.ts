// A pod that is cut off may have stored files that its node never heard of. They are noted before the pod, which is the
// only record of their keys, is released.
import type { Pod } from "../../children/child.ts";
import { isBeingEnded } from "../../children/pod-facts.ts";
import { recordedLocation } from "../../children/repository.ts";
import { transferRequestOf } from "../../children/transfers.ts";
import { ANNOTATION } from "../../keys.ts";
import type { RunState } from "../../state.ts";
import { hasEnded, type StoredArtifact } from "../../status/stored-run.ts";
import { verdictOf } from "../../verdict/verdict.ts";
import type { Strategy } from "./policy.ts";

/** Under another name, so that no later step takes it for the output. */
const SUFFIX = ".unconfirmed";

export function noteUnconfirmed({ nodes, record }: RunState, pod: Pod, fallback: () => Strategy | undefined): void {
  const { name: podName, annotations = {} } = pod.metadata;
  const node = nodes.named(annotations[ANNOTATION.nodeName] ?? "");
  if (!node || !hasEnded(node) || !pod.spec.nodeName || !(ANNOTATION.transfers in annotations)) return;
  // A step that failed by itself has told of all that it stored.
  if (verdictOf(node)?.fault === "User" && node.outputs?.exitCode !== undefined && !isBeingEnded(pod)) return;

  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const known = node.outputs?.artifacts ?? [];
  const repository = record.status.artifactRepositoryRef?.artifactRepository;
  const unconfirmed = [...outputs, ...logs].flatMap(({ name, s3, archive, artifactGC }): StoredArtifact[] => {
    if (known.some((artifact) => artifact.name === name || artifact.name === name + SUFFIX)) return [];
    // What is at any other key may be another run's.
    const isOwnKey = [podName, record.run.metadata.uid].some((mark) => s3?.key?.split("/").includes(mark));
    if (!isOwnKey || (artifactGC?.strategy ?? fallback() ?? "Never") === "Never") return [];
    return [recordedLocation({ name: name + SUFFIX, s3, archive, artifactGC }, repository)];
  });
  if (unconfirmed.length > 0)
    nodes.update(node, { outputs: { ...node.outputs, artifacts: [...known, ...unconfirmed] } });
}
