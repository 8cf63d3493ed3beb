// What a client can ask of a run, beyond what its spec says.
import * as z from "zod";
import { abandonmentSchema } from "../run/actions.ts";
import { settingSchema, suspensionEditSchema } from "../run/suspension.ts";

export const requestSchema = z.union([
  suspensionEditSchema,
  abandonmentSchema,
  settingSchema,
  /** New parameters are in the spec. Steps that are to run again are named by a selector, or by their IDs. */
  z.object({
    change: z.literal("retry"),
    restart: z.string().optional(),
    restartIds: z.array(z.string()).optional(),
    /** What the new parameters have replaced, for a run that has no record to say so. */
    formerParameters: z.array(z.tuple([z.string(), z.string()])).optional(),
  }),
]);

export type Request = z.infer<typeof requestSchema>;

export interface AimedRequest {
  /** The same however often it is read. */
  readonly id: string;
  /** How often the run had been retried when its sender saw it. */
  readonly retries: number;
  readonly request: Request;
}
