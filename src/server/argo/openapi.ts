// The OpenAPI document, made from the routes' own declarations.
import packageJson from "../../../package.json" with { type: "json" };
import * as z from "zod";
import { eventBindingSchema } from "../../model/manifest/schema/event-binding.ts";
import { cronWorkflowSchema, workflowSpecSchema } from "../../model/manifest/schema/workflow.ts";
import { append } from "../../util/lists.ts";
import type { Kind, Reply, Route } from "./route.ts";

const SPECS: Record<Kind, z.ZodType> = {
  Workflow: workflowSpecSchema,
  WorkflowTemplate: workflowSpecSchema,
  ClusterWorkflowTemplate: workflowSpecSchema,
  CronWorkflow: cronWorkflowSchema.shape.spec,
  WorkflowEventBinding: eventBindingSchema.shape.spec,
};

function schemaOf(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...described } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return described;
}

function refTo(name: string): object {
  return { $ref: `#/components/schemas/${name}` };
}

function objectOf(properties: Record<string, object>): object {
  return { type: "object", properties };
}

function asJson(schema: object): object {
  return { "application/json": { schema } };
}

function contentOf(reply: Reply): object {
  if (reply === "bytes")
    return { "application/octet-stream": {}, ...asJson(objectOf({ files: schemaOf(z.array(z.string())) })) };
  if (typeof reply === "string") return asJson(refTo(reply));
  if ("listOf" in reply)
    return asJson(objectOf({ metadata: refTo("ListMeta"), items: { type: "array", items: refTo(reply.listOf) } }));
  if (!("streamOf" in reply)) return asJson(schemaOf(reply));
  const message = objectOf({ result: schemaOf(reply.streamOf), error: { type: "object" } });
  return { ...asJson({ ...message, description: "One on each line" }), "text/event-stream": {} };
}

function operationOf(
  { id, summary, query, body, reply, takesSignatures }: Route,
  path: string,
  suffix: string,
): object {
  const inPath = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const inQuery = Object.entries((query && schemaOf(query).properties) ?? {}).map(([name, schema]) => ({
    name,
    in: "query",
    schema,
  }));
  return {
    operationId: id + suffix,
    summary,
    parameters: [...inPath, ...inQuery],
    requestBody: body && { content: asJson(schemaOf(body)) },
    responses: {
      200: { description: "Success", content: contentOf(reply) },
      default: { description: "A failure", content: reply === "bytes" ? { "text/plain": {} } : asJson(refTo("Error")) },
    },
    security: takesSignatures ? [{ bearer: [] }, {}] : undefined,
  };
}

/** A parameter that may be empty gives a second path, since OpenAPI has no such thing. */
function pathsOf({ path }: Route): [path: string, suffix: string][] {
  const [, head, name = ""] = /^(.*\/)\{(\w+)[?*]\}$/.exec(path) ?? [];
  return head === undefined
    ? [[path, ""]]
    : [
        [`${head}{${name}}`, ""],
        [head, `Without${name.charAt(0).toUpperCase()}${name.slice(1)}`],
      ];
}

/** `wakeless schema` describes a spec in full. Here it has its fields' names. */
function kindSchemaOf(spec: z.ZodType): object {
  const fields = spec instanceof z.ZodObject ? Object.keys(spec.shape) : [];
  const [text, map] = [{ type: "string" }, { type: "object" }];
  return objectOf({
    apiVersion: text,
    kind: text,
    metadata: map,
    spec: objectOf(Object.fromEntries(fields.map((field) => [field, {}]))),
    status: map,
  });
}

export function openApiOf(routes: readonly Route[]): object {
  const operations = new Map<string, [method: string, operation: object][]>();
  for (const route of routes) {
    for (const [path, suffix] of pathsOf(route))
      append(operations, path, [route.method.toLowerCase(), operationOf(route, path, suffix)]);
  }
  const schemas = {
    ...Object.fromEntries(Object.entries(SPECS).map(([kind, spec]) => [kind, kindSchemaOf(spec)])),
    ListMeta: schemaOf(z.object({ resourceVersion: z.string(), continue: z.string() }).partial()),
    Error: schemaOf(z.object({ code: z.int().describe("gRPC's"), message: z.string() })),
  };
  return {
    openapi: "3.1.0",
    info: {
      title: "Wakeless",
      version: packageJson.version,
      description: "Argo Workflows' REST API, as Wakeless serves it",
    },
    security: [{ bearer: [] }],
    paths: Object.fromEntries(Array.from(operations, ([path, methods]) => [path, Object.fromEntries(methods)])),
    components: { schemas, securitySchemes: { bearer: { type: "http", scheme: "bearer" } } },
  };
}
