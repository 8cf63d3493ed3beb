import * as z from "zod";
import { isNotFound } from "../../../kube/api-error.ts";
import { collectionPath, objectPath, withQuery } from "../../../kube/resources.ts";
import { type Handled, liveSchema } from "./objects.ts";
import type { Session, Subject } from "./session.ts";

const PAGE_SIZE = 250;

const pageSchema = z.object({
  metadata: z.object({ continue: z.string().optional() }),
  items: z.array(liveSchema).nullish(),
});

/** The object of that name, or all that the selectors match. */
export async function read(session: Session, subject: Subject, mayBeMissing: boolean): Promise<Handled[]> {
  const { name } = subject;
  if (name === undefined) return list(session, subject);
  try {
    const answer = await session.send({ method: "GET", path: objectPath({ ...subject, name }) });
    return [{ ...subject, object: liveSchema.parse(answer) }];
  } catch (error) {
    if (mayBeMissing && isNotFound(error)) return [];
    throw error;
  }
}

async function list({ send, flags: { options } }: Session, subject: Subject): Promise<Handled[]> {
  const { apiVersion, kind } = subject.resource;
  const query = { labelSelector: options.selector, fieldSelector: options["field-selector"], limit: PAGE_SIZE };
  const found: Handled[] = [];
  let token: string | undefined;
  do {
    const path = withQuery(collectionPath(subject), { ...query, continue: token });
    const page = pageSchema.parse(await send({ method: "GET", path }));
    // The items of a list do not say what they are.
    for (const item of page.items ?? []) found.push({ ...subject, object: { apiVersion, kind, ...item } });
    token = page.metadata.continue;
  } while (token);
  return found;
}
