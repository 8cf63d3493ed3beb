// A new run like an earlier one, in the form that Argo's `resubmit` gives it.
import { LABEL } from "../../model/keys.ts";
import type { DataMap } from "../../model/manifest/data.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { renewedSpec } from "./retry.ts";

/** The labels that tell of one run's course, or of who began it. */
const OWN_LABEL = /^workflows\.argoproj\.io\/(phase|completed|workflow-archiving-status|(creator|actor)(-.*)?|action)$/;

export function resubmission({ apiVersion, kind, metadata, spec }: StoredRun): DataMap {
  const { name, generateName, namespace, annotations, ownerReferences } = metadata;
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !OWN_LABEL.test(key));
  return {
    apiVersion,
    kind,
    metadata: {
      generateName: generateName || `${name}-`,
      namespace,
      labels: { ...Object.fromEntries(labels), [LABEL.resubmittedFrom]: name },
      ...(annotations && { annotations }),
      ...(ownerReferences && { ownerReferences }),
    },
    spec: renewedSpec(spec, new Map()),
  };
}
