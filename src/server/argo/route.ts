// A route of Argo's API. One declaration gives its handler, the checks on its input, and its part of the OpenAPI document.
import * as z from "zod";
import type { CatalogKind } from "../../model/catalog.ts";
import type { Session } from "../../service/team/session.ts";
import { LIMITS } from "../limits.ts";
import { type Call, checked, readJson } from "../request.ts";

export type Kind = CatalogKind | "Workflow";

/** What a route answers with. */
export type Reply = Kind | { listOf: Kind } | { streamOf: z.ZodType } | "bytes" | z.ZodType;

export interface Route {
  /** Argo's name for the operation. */
  readonly id: string;
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** With `{name}` for a parameter. A last `{name?}` may be empty, and a last `{name*}` takes all the rest. */
  readonly path: string;
  readonly summary: string;
  readonly query?: z.ZodObject | undefined;
  readonly body?: z.ZodType | undefined;
  readonly reply: Reply;
  /** Its handler finds out who the caller is. */
  readonly takesSignatures?: boolean;
  /** Anything but a `Response` is sent as JSON. */
  handle(call: Call): Promise<unknown>;
}

type Parameters<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? (Name extends `${infer Optional}${"?" | "*"}` ? Partial<Record<Optional, string>> : Record<Name, string>) &
      Parameters<Rest>
  : unknown;

interface Request<Path, Query, Body> {
  readonly session: Session;
  readonly path: Parameters<Path>;
  readonly query: Query;
  readonly body: Body;
  readonly call: Call;
}

export function route<
  const Path extends string,
  Query extends z.ZodObject = z.ZodObject<Record<never, never>>,
  Body = undefined,
>(
  declaration: Omit<Route, "handle" | "path" | "query" | "body"> & {
    path: Path;
    query?: Query;
    body?: z.ZodType<Body>;
  },
  handle: (request: Request<Path, z.output<Query>, Body>) => Promise<unknown>,
): Route {
  const { query = z.object({}), body } = declaration;
  return {
    ...declaration,
    async handle(call) {
      // Go's clients send an unset field as an empty one.
      const given = Object.fromEntries(Object.entries(call.req.query()).filter(([, value]) => value !== ""));
      const request = {
        session: call.var.session,
        path: call.req.param(),
        query: checked(query, given),
        body: body && checked(body, await readJson(call, LIMITS.bodyBytes)),
        call,
      };
      return handle(request as Request<Path, z.output<Query>, Body>);
    },
  };
}

/** The router's patterns for a path. */
export function patternsOf(path: string): string[] {
  const [, head = path, name, mark] = /^(.*)\/\{(\w+)([?*])\}$/.exec(path) ?? [];
  const fixed = head.replaceAll(/\{(\w+)\}/g, ":$1");
  return name === undefined ? [fixed] : [fixed, `${fixed}/`, `${fixed}/:${name}${mark === "*" ? "{.+}" : ""}`];
}

/** In a body, where Go's clients write an unset field as null or as an empty string. */
export function unlessBlank<T extends z.ZodType>(schema: T): z.ZodPreprocess<z.ZodOptional<T>> {
  return z.preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional());
}

export const anObject = z.looseObject({});
export const NOTHING = z.object({});
/** In a query. Python writes `True`. */
export const queryFlag = z.stringbool().optional();
