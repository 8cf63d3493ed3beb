// The finalizers of the engines that an audit understands, under every name that they have had.
import { FINALIZERS, isOurFinalizer } from "../../../model/keys.ts";

export interface EngineFinalizer {
  readonly name: string;
  readonly engine: "Argo" | "Flyte" | "Korifi" | "Jobs" | "Wakeless";
  /** What it stands for, if that lies outside the cluster. Such a finalizer is never removed. */
  readonly guards?: string;
}

const ARTIFACTS = "artifacts that are still to be deleted from their store";
const FLYTE =
  /^(flyte-finalizer|flyte\/(flytek8s|array)|flyte\.(org|lyft\.com)\/finalizer(-k8s|-array)?|flyte\.org\/plugin-finalizer)$/;
const KORIFI = /^cf\w+\.(korifi|networking)\.cloudfoundry\.org$/;

export function engineFinalizers(names: readonly string[]): EngineFinalizer[] {
  return names.flatMap((name) => {
    const known = recognise(name);
    return known ? [{ name, ...known }] : [];
  });
}

function recognise(name: string): Omit<EngineFinalizer, "name"> | undefined {
  if (name === FINALIZERS.artifacts) return { engine: "Wakeless", guards: ARTIFACTS };
  if (name === FINALIZERS.teardown) return { engine: "Wakeless", guards: "teardowns that are still to be run" };
  if (isOurFinalizer(name)) return { engine: "Wakeless" };
  if (name === "workflows.argoproj.io/artifact-gc") return { engine: "Argo", guards: ARTIFACTS };
  if (name === "workflows.argoproj.io/status") return { engine: "Argo" };
  if (name === "batch.kubernetes.io/job-tracking") return { engine: "Jobs" };
  if (FLYTE.test(name)) return { engine: "Flyte" };
  if (KORIFI.test(name))
    return { engine: "Korifi", guards: "what Korifi keeps elsewhere, such as images and services" };
  return undefined;
}

/** Kubernetes asks only for a slash, and exempts its own three names. */
export function isQualified(name: string): boolean {
  return name.includes("/") || ["kubernetes", "orphan", "foregroundDeletion"].includes(name);
}
