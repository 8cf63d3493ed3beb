// What the record keeps of what came to it from outside.
import * as z from "zod";

export const requestFields = {
  /** How often the run has been retried by hand. */
  retries: z.int().optional(),
  /** The latest that were applied or refused. The record's entries have the earlier ones. */
  requests: z
    .array(z.object({ id: z.string(), change: z.string(), at: z.string(), refusal: z.string().optional() }))
    .optional(),
  /** Set if the record was made from a status that lacked part of the run, to say why. */
  gap: z.string().optional(),
};
