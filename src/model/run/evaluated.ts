// The values that a run has evaluated. A replay reads them, and computes none of them again.
import * as z from "zod";

export const evaluatedNodeFields = {};

export const evaluatedRunFields = {
  /** The spec as it was when the run was prepared, with all that it takes from elsewhere. Read `executedSpec`. */
  resolvedSpec: z.unknown().optional(),
  /** The parameters of that spec that came from ConfigMaps. */
  configuredParameters: z.array(z.object({ name: z.string(), valueFrom: z.unknown(), value: z.string() })).optional(),
  /** The strongest that `spec.shutdown` has been since the run began or was retried. */
  shutdown: z.enum(["Stop", "Terminate"]).optional(),
};
