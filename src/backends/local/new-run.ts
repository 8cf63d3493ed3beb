// What the API server does to a workflow when it is created.
import { randomInt, randomUUID } from "node:crypto";
import { formatTime } from "../../expression/time.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";

/** Kubernetes' choice: with no vowels, a suffix spells no word. */
const SUFFIX_ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 5;
const MAX_NAME_LENGTH = 63;

function generateName(prefix: string): string {
  const suffix = Array.from({ length: SUFFIX_LENGTH }, () => SUFFIX_ALPHABET[randomInt(SUFFIX_ALPHABET.length)]);
  return prefix.slice(0, MAX_NAME_LENGTH - SUFFIX_LENGTH) + suffix.join("");
}

/** `spec` is as the user wrote it. */
export function newRun(metadata: Workflow["metadata"], spec: unknown): StoredRun {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: {
      name: metadata.name || generateName(metadata.generateName ?? ""),
      generateName: metadata.generateName,
      namespace: metadata.namespace || "default",
      uid: randomUUID(),
      resourceVersion: "1",
      creationTimestamp: formatTime(Date.now()),
      labels: metadata.labels,
      annotations: metadata.annotations,
    },
    spec,
  };
}
