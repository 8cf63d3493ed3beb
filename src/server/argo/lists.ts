// What a list or a watch of runs is asked for, and its pages.
import { HTTPException } from "hono/http-exception";
import * as z from "zod";
import { parseSelector, SELECTOR_FORMS } from "../../model/manifest/selector.ts";
import { NAME_FILTERS, type RunQuery } from "../../model/run/query.ts";
import { timeOf } from "../../model/time.ts";
import type { Listing } from "../../service/team/listing.ts";
import { parsed } from "../../util/parsed.ts";
import { LIMITS } from "../limits.ts";
import type { Call } from "../request.ts";
import { Fields } from "./fields.ts";

const FIELD_TERM = /^(?<field>[\w.]+)\s*(?<sign>==?|!=|<|>)\s*(?<value>.*)$/s;
const FIELD_FORMS = "metadata.name=, metadata.namespace=, either with !=, spec.startedAt< or spec.startedAt>";
const CURSOR = /^(?<createdAt>\d{1,15})_(?<uid>[\w-]{1,128})$/;

/** No name has any other character, and a database takes no NUL. */
export const namePart = z.string().regex(/^[\w.@-]*$/, "must be a name, or a part of one");
export const labelSelector = parsed(parseSelector, `must be ${SELECTOR_FORMS}`).optional();
export const time = parsed(timeOf, "must be a time such as 2030-01-31T09:00:00Z").optional();
export const count = z.coerce.number().int().nonnegative().optional();

function parseFieldTerm(term: string): RunQuery | undefined {
  const { field, sign, value = "" } = FIELD_TERM.exec(term.trim())?.groups ?? {};
  const isEquality = sign !== "<" && sign !== ">" && namePart.safeParse(value).success;
  if (field === "metadata.name" && isEquality)
    return { name: { filter: sign === "!=" ? "NotEquals" : "Exact", text: value } };
  if (field === "metadata.namespace" && isEquality)
    return sign === "!=" ? { exceptNamespace: value } : { namespace: value };
  // Counting a million rows would cost more than the page.
  if (field === "ext.showRemainingItemCount") return {};
  const at = field === "spec.startedAt" ? timeOf(value) : undefined;
  if (at === undefined) return undefined;
  return sign === ">" ? { startedAfter: at } : sign === "<" ? { startedBefore: at } : undefined;
}

function parseFieldSelector(text: string): RunQuery | undefined {
  const terms = text
    .split(",")
    .filter((term) => term.trim() !== "")
    .map(parseFieldTerm);
  return terms.includes(undefined) ? undefined : terms.reduce((all, term) => ({ ...all, ...term }), {});
}

export const selectionSchema = z.object({
  "listOptions.labelSelector": labelSelector,
  "listOptions.fieldSelector": parsed(parseFieldSelector, `takes ${FIELD_FORMS}`).optional(),
  fields: z.string().optional(),
});

export const pageSchema = selectionSchema.extend({
  "listOptions.limit": count,
  "listOptions.continue": z
    .string()
    .regex(new RegExp(`^\\d+$|${CURSOR.source}`), "must come from an earlier page")
    .optional(),
  nameFilter: z.enum(NAME_FILTERS).optional(),
  createdAfter: time,
  finishedBefore: time,
});

export function queryOf(namespace: string | undefined, options: z.output<typeof selectionSchema>): RunQuery {
  const { "listOptions.labelSelector": selector, "listOptions.fieldSelector": fields = {} } = options;
  if (namespace !== undefined && (fields.namespace ?? namespace) !== namespace) {
    throw new HTTPException(400, { message: `the field selector names another namespace than ${namespace}` });
  }
  return { namespace, ...fields, selector };
}

/** `continue` is a run's position, so a page costs the same however deep it is. Argo's offsets work too. */
export async function sendPage(
  call: Call,
  selection: RunQuery,
  options: z.output<typeof pageSchema>,
  list: (query: RunQuery, limit: number) => Promise<Listing>,
): Promise<Response> {
  const { "listOptions.continue": token = "0", nameFilter, createdAfter, finishedBefore } = options;
  const limit = Math.min(options["listOptions.limit"] || Infinity, LIMITS.page.runs);
  const { createdAt, uid } = CURSOR.exec(token)?.groups ?? {};
  const offset = uid === undefined ? Number(token) : 0;
  if (offset > LIMITS.offset) {
    throw new HTTPException(400, {
      message: `an offset may be ${LIMITS.offset} at most. Pass on a page's metadata.continue.`,
    });
  }
  const name =
    selection.name?.filter === "Exact" ? { ...selection.name, filter: nameFilter ?? "Exact" } : selection.name;
  const after = uid === undefined ? undefined : { createdAt: Number(createdAt), uid };
  const { runs, version, gap } = await list(
    { ...selection, name, createdAfter, finishedBefore, after },
    offset + limit + 1,
  );

  const fields = Fields.parse(options.fields);
  const ofItems = fields.at("items");
  const withNodes = ofItems?.at("status", "nodes") !== undefined;
  const items: string[] = [];
  let bytes = 0;
  for (const run of runs.slice(offset, offset + limit)) {
    const json = ofItems ? JSON.stringify(ofItems.apply(run.read({ withNodes }))) : "";
    items.push(json);
    if ((bytes += json.length) > LIMITS.page.bytes) break;
  }
  const last = runs.length > offset + items.length ? runs[offset + items.length - 1] : undefined;
  // Whatever `fields` says, since a client that lost it would take a page for the whole.
  const metadata = { resourceVersion: String(version), continue: last && `${last.createdAt}_${last.uid}` };
  if (gap !== undefined) call.header("Warning", `299 - ${JSON.stringify(gap.replaceAll(/[^ -~]/g, "?"))}`);
  const body = `{"metadata":${JSON.stringify(metadata)},"items":[${ofItems ? items.join() : ""}]}`;
  return call.body(body, 200, { "Content-Type": "application/json" });
}
