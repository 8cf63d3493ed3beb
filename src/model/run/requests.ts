// What a client can ask of a run beyond its spec, and what the record keeps of that.
import * as z from "zod";

/** One wait of a suspended step. After a retry the step has the same ID, and another start. */
const gateSchema = z.object({ id: z.string(), startedAt: z.string() });
/** Pairs of name and value. */
const outputsSchema = z.array(z.tuple([z.string(), z.string()]));

export const requestSchema = z.discriminatedUnion("change", [
  z.object({ change: z.literal("resume"), gates: z.array(gateSchema.extend({ outputs: outputsSchema })) }),
  z.object({ change: z.literal("fail"), gates: z.array(gateSchema), message: z.string().optional() }),
  /** Argo's clients check nothing, and may answer a step without ending it. */
  z.object({
    change: z.literal("set"),
    gate: gateSchema,
    outputs: outputsSchema,
    phase: z.enum(["Succeeded", "Skipped", "Failed", "Error", "Omitted"]).optional(),
    message: z.string().optional(),
  }),
  /** New parameters are in the spec. The steps to restart are named by a selector, or by their IDs. */
  z.object({ change: z.literal("retry"), restart: z.string().optional(), restartIds: z.array(z.string()).optional() }),
]);

export type Request = z.infer<typeof requestSchema>;

/** A request, and the run that it is meant for. */
export interface AimedRequest {
  /** The same however often it is read. */
  readonly id: string;
  /** How often the run had been retried when its sender saw it. */
  readonly retries: number;
  readonly request: Request;
}

export const requestFields = {
  /** How often the run has been retried by hand. */
  retries: z.int().optional(),
  /** The latest that were applied or refused. The record's entries have the earlier ones. */
  requests: z
    .array(z.object({ id: z.string(), change: z.string(), at: z.string(), refusal: z.string().optional() }))
    .optional(),
  /** Set if the record was made from a status that lacked part of the run, to say what it lacked. */
  gap: z.string().optional(),
};
