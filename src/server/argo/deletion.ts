// Kubernetes' options for a delete, as Argo's API takes them.
import { HTTPException } from "hono/http-exception";
import * as z from "zod";
import type { Session } from "../../service/team/session.ts";

export const deletionSchema = z.object({
  "deleteOptions.dryRun": z.literal("All").optional(),
  "deleteOptions.preconditions.uid": z.string().optional(),
  "deleteOptions.preconditions.resourceVersion": z.string().optional(),
});

interface Doomed {
  readonly name: string;
  readonly namespace?: string | undefined;
  readonly uid: string;
  readonly resourceVersion?: string | undefined;
}

/** `remove` is not called in a dry run, or if a precondition fails. */
export async function deleteAsAsked(
  session: Session,
  resource: Parameters<Session["authorize"]>[0]["resource"],
  metadata: Doomed,
  options: z.output<typeof deletionSchema>,
  remove: () => Promise<unknown>,
): Promise<object> {
  const { name, namespace } = metadata;
  for (const field of ["uid", "resourceVersion"] as const) {
    const wanted = options[`deleteOptions.preconditions.${field}`];
    if (wanted !== undefined && wanted !== metadata[field])
      throw new HTTPException(409, { message: `the ${field} of "${name}" is not ${wanted}, so it was not deleted` });
  }
  await (options["deleteOptions.dryRun"] ? session.authorize({ verb: "delete", resource, namespace, name }) : remove());
  return {};
}
