// A run's `artifactGC`. Each field is read by itself, so that an error elsewhere in the spec does not undo it.
import * as z from "zod";
import type { Scope } from "../../../expression/scope.ts";
import { mapAt } from "../../../model/manifest/data.ts";
import { lenient } from "../../../model/manifest/schema/fields.ts";
import { workflowSpecSchema } from "../../../model/manifest/schema/workflow.ts";
import { liveSpec } from "../../../model/run/restrictions.ts";
import { executedSpec } from "../../../model/run/spec.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { globalScope } from "../../scope/globals.ts";
import type { RunState } from "../../state/run-state.ts";

const { artifactGC, arguments: args, serviceAccountName, imagePullSecrets } = workflowSpecSchema.shape;
const own = artifactGC.unwrap().shape;
const ownSchema = lenient(own);
const surroundingsSchema = lenient({ arguments: args, serviceAccountName, imagePullSecrets });

export type ArtifactPolicy = z.infer<typeof ownSchema> & {
  readonly run: z.infer<typeof surroundingsSchema>;
  /** For the tags in these settings. */
  readonly scope: Scope;
};

export function artifactPolicyOf({ record, workQueue }: Pick<RunState, "record" | "workQueue">): ArtifactPolicy {
  const run = surroundingsSchema.parse(executedSpec(record.run));
  return {
    ...ownFieldsOf(record.run),
    run,
    scope: globalScope(record, run, { now: () => workQueue.now, random: () => 0 }),
  };
}

/** The way out of a blocked collection is an edit to the run, so its own spec counts over the one that was frozen. */
export function ownFieldsOf(run: StoredRun): z.infer<typeof ownSchema> {
  return ownSchema.parse({ ...mapAt(executedSpec(run), "artifactGC"), ...mapAt(liveSpec(run), "artifactGC") });
}
