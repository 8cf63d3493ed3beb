// The entries of a run's record. Each says what changed, so its size does not depend on the size of the run.
import * as z from "zod";
import { ledgerEntrySchema } from "../run/ledger.ts";
import { nodeSchema } from "../run/node-schema.ts";
import { runStatusSchema, storedRunSchema } from "../run/stored-run.ts";

export const FORMAT = 2;

const names = z.array(z.string()).optional();

export const entrySchema = z.discriminatedUnion("type", [
  /** Fields of the status, other than its nodes and its ledger. */
  z.object({ type: z.literal("run"), set: runStatusSchema.optional(), unset: names }),
  /** The first for a node has all of its fields. `next` is added to its `children`. */
  z.object({
    type: z.literal("node"),
    id: z.string(),
    set: nodeSchema.partial().optional(),
    unset: names,
    next: names,
  }),
  z.object({ type: z.literal("node-removed"), id: z.string() }),
  /** With no entry, the thing turned out never to have existed. */
  z.object({ type: z.literal("ledger"), key: z.string(), entry: ledgerEntrySchema.optional() }),
  z.object({ type: z.enum(["labels", "annotations"]), set: z.record(z.string(), z.string()).optional(), unset: names }),
  /** Ours alone. */
  z.object({ type: z.literal("finalizers"), finalizers: z.array(z.string()) }),
  // On a cluster the Workflow object itself holds what these say.
  z.object({ type: z.literal("created"), object: storedRunSchema.omit({ status: true }) }),
  z.object({ type: z.literal("spec"), spec: z.unknown().optional() }),
  z.object({ type: z.literal("deletion"), at: z.string() }),
]);

export type Entry = z.infer<typeof entrySchema>;
export type EntryOf<Type extends Entry["type"]> = Entry & { type: Type };

export class NewerFormatError extends Error {
  override readonly name = "NewerFormatError";

  constructor(what: string, format: number) {
    super(
      `${what} is in format ${format}, from a newer Wakeless. This version reads format ${FORMAT}, and leaves it alone.`,
    );
  }
}
