// The values that a run has evaluated. A replay reads them, and computes none of them again.
import * as z from "zod";
import { parameterStateFields } from "./node-state.ts";

/** With the places of the data in it, which a replay must not take for the author's text. */
const textSchema = z.object({
  value: z.string(),
  data: z.array(z.tuple([z.number(), z.number()]).readonly()).readonly(),
  hasStandIn: z.boolean().optional(),
});

const loopListSchema = z.union([
  z.object({ json: textSchema }),
  z.object({ format: textSchema, start: z.number(), step: z.number(), length: z.number() }),
  /** An item's `sources` are the texts that it was put together from, if any of them holds data. */
  z.object({ items: z.array(z.object({ value: z.unknown(), sources: z.array(textSchema).optional() })) }),
]);

export type LoopList = z.infer<typeof loopListSchema>;

const stepNamesSchema = z.array(z.object({ written: z.string(), value: z.string() }));

export type StepNames = z.infer<typeof stepNamesSchema>;

export const evaluatedNodeFields = {
  /** On a group, for each loop in it whose list was written with tags. */
  lists: z.array(z.object({ loop: z.string(), list: loopListSchema })).optional(),
  /** Of a template that a retry has reopened: the inputs that time or chance gave, which are not evaluated anew. */
  keptInputs: z
    .array(z.looseObject({ name: z.string(), value: z.string().optional(), ...parameterStateFields }))
    .optional(),
  /** Of a steps or DAG template: each name and dependency in it that was written with tags. */
  stepNames: stepNamesSchema.optional(),
  /** Of a DAG, if it was written with tags. */
  target: z.string().optional(),
  /** The phase in which the conditions of its hooks were last evaluated. */
  hooksSampledIn: z.string().optional(),
  /** Each hook whose condition has come true, or was still false at the end. */
  hookDecisions: z.array(z.object({ hook: z.string(), fires: z.boolean() })).optional(),
};

export const linkSchema = z.strictObject({
  name: z.string(),
  scope: z.string(),
  url: z.string().regex(/^https?:\/\//i, "must be an http or https address"),
  target: z.string().optional(),
});

export const evaluatedRunFields = {
  /** The spec as it was when the run was prepared, with all that it takes from elsewhere. Read `executedSpec`. */
  resolvedSpec: z.unknown().optional(),
  /** Of a run that ended before its spec was frozen. It may be inherited, and so be lost when the live spec is replaced. */
  ttlStrategy: z.unknown().optional(),
  /** The parameters of that spec that came from ConfigMaps. */
  configuredParameters: z.array(z.object({ name: z.string(), valueFrom: z.unknown(), value: z.string() })).optional(),
  /** Those that were written with tags. A tag that has a value only later is still in the text. */
  evaluatedParameters: z.array(z.object({ name: z.string(), text: textSchema })).optional(),
  /**
   * Under `workflowRestrictions`. `held`: its spec has come from its template. `earlier`: it began before them, and may
   * end. `unvouched`: a client has had a hand in what it would run.
   */
  restriction: z.enum(["held", "earlier", "unvouched"]).optional(),
  /** The operator's, so that a reader needs no access to the controller's configuration. */
  links: z.array(linkSchema).optional(),
  /** The strongest that `spec.shutdown` has been since the run began or was retried. */
  shutdown: z.enum(["Stop", "Terminate"]).optional(),
  /** Why the entry template was given up: the run passed a limit, or met an internal error. It is never replayed. */
  breakdown: z.string().optional(),
};

const EXIT_HANDLERS_SHARE = 0.05;

/** A run that has passed a limit needs a little more for its exit handler. */
export function withHeadroom(limit: number, { breakdown }: { readonly breakdown?: string | undefined }): number {
  return breakdown === undefined ? limit : limit * (1 + EXIT_HANDLERS_SHARE);
}
