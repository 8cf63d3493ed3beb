// What clients have asked of a run, as its record keeps it.
import * as z from "zod";

export const requestFields = {
  /** How often the run has been retried by hand. */
  retries: z.int().optional(),
};
