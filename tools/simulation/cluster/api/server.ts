// Answers requests as an API server does.
import type { ApiResponse } from "../../../../src/kube/transport.ts";
import { type ApiObject, isCustom, jsonOf, objectSchema, withMetadata } from "../objects.ts";
import { decode, invalid, newUnqualifiedFinalizers } from "./admission.ts";
import { ApiError } from "./errors.ts";
import { applyPatch } from "./patches.ts";
import { checkPreconditions, deleteOptionsSchema, type Registry } from "./registry.ts";
import { type Call, servedFor } from "./route.ts";
import { filterOf } from "./selectors.ts";
import type { Store } from "./store.ts";

/** The most that etcd stores under one key. */
const MAX_BODY_BYTES = 1.5 * 1024 * 1024;

export type LogReader = (pod: ApiObject, container: string | null) => string;

interface Remainder {
  readonly revision: number;
  readonly objects: ApiObject[];
}

export function refusal(error: ApiError): ApiResponse {
  return { status: error.code, body: JSON.stringify(error), warnings: [] };
}

export class ApiServer {
  /** A server may always return fewer objects than were asked for. */
  maxPageSize = Infinity;
  /** Lets a small run meet the limit on the size of a Workflow, whatever its spec takes of that. */
  maxBytesBesideSpec = Infinity;
  readonly #store: Store;
  readonly #registry: Registry;
  readonly #readLog: LogReader;
  /** What is left of each paged list. A continue token is an index into this. */
  readonly #remainders: Remainder[] = [];

  constructor(store: Store, registry: Registry, readLog: LogReader) {
    this.#store = store;
    this.#registry = registry;
    this.#readLog = readLog;
  }

  answer(call: Call, actor: string): ApiResponse {
    try {
      return this.#dispatch(call, actor);
    } catch (error) {
      if (error instanceof ApiError) return refusal(error);
      throw error;
    }
  }

  #dispatch(call: Call, actor: string): ApiResponse {
    const { verb, kind, namespace, name, subresource } = call;
    const isLog = kind === "Pod" && verb === "get" && subresource === "log";
    if (kind === undefined || (subresource !== undefined && !isLog)) {
      throw new ApiError("NotFound", "the server could not find the requested resource");
    }
    if ((call.body?.length ?? 0) > MAX_BODY_BYTES)
      throw new ApiError("InternalError", "etcdserver: request is too large");
    if (verb === "list") return { status: 200, body: this.#list(kind, call), warnings: [] };
    if (verb === "create") {
      const manifest = withMetadata(decode(objectSchema, bodyOf(call)), { namespace });
      return written(201, servedFor(call, this.#registry.create(manifest, actor)), undefined);
    }
    if (name === undefined) throw new ApiError("MethodNotAllowed", `cannot ${verb} a collection with this request`);
    const current = this.#store.get(kind, namespace, name);
    if (current === undefined) throw new ApiError("NotFound", `${kind} "${name}" not found`, { name });
    if (isLog) return { status: 200, body: this.#log(current, call.query), warnings: [] };
    if (verb === "get") return reply(200, servedFor(call, current));
    if (verb === "delete") return reply(200, this.#delete(current, call, actor));
    const proposal = proposalOf(current, call);
    const isTooLarge =
      current.spec instanceof Object &&
      kind === "Workflow" &&
      verb === "update" &&
      (call.body?.length ?? 0) - jsonOf(proposal.spec ?? {}).length > this.maxBytesBesideSpec;
    if (isTooLarge) throw new ApiError("InternalError", "etcdserver: request is too large");
    return written(200, servedFor(call, this.#registry.update(current, proposal, actor)), current);
  }

  #list(kind: string, call: Call): string {
    const { namespace, query } = call;
    const token = query.get("continue");
    const remainder = token
      ? this.#remainders[Number(token)]
      : { revision: this.#store.revision, objects: this.#store.list(kind, namespace).filter(filterOf(query)) };
    if (remainder === undefined || this.#store.changesAfter(remainder.revision) === undefined) {
      throw new ApiError("Expired", "The provided continue parameter is too old");
    }
    const { revision, objects } = remainder;
    const limit = Number(query.get("limit"));
    const size = limit > 0 ? Math.min(limit, this.maxPageSize) : Infinity;
    const next =
      objects.length > size ? this.#remainders.push({ revision, objects: objects.slice(size) }) - 1 : undefined;
    // The items of a built-in kind do not say what they are.
    const items = objects
      .slice(0, size)
      .map((item) =>
        isCustom(item) || call.metadataOnly
          ? servedFor(call, item)
          : { ...item, apiVersion: undefined, kind: undefined },
      );
    const metadata = JSON.stringify({ resourceVersion: String(revision), continue: next?.toString() });
    return `{"kind":"${kind}List","metadata":${metadata},"items":[${items.map(jsonOf).join()}]}`;
  }

  #delete(current: ApiObject, call: Call, actor: string): object {
    const last = this.#registry.delete(current, decode(deleteOptionsSchema, bodyOf(call) ?? {}), actor);
    if (last.kind === "Pod" || last.kind === "PersistentVolumeClaim" || this.#store.latest(last)) return last;
    const { name, uid } = last.metadata;
    return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success", details: { name, uid } };
  }

  #log(pod: ApiObject, query: URLSearchParams): string {
    const lines = this.#readLog(pod, query.get("container")).split(/(?<=\n)/);
    const tail = lines.slice(-Number(query.get("tailLines") ?? lines.length));
    return tail.join("").slice(0, Number(query.get("limitBytes") ?? Infinity));
  }
}

function proposalOf(current: ApiObject, call: Call): ApiObject {
  if (call.verb === "patch") return decode(objectSchema, applyPatch(current, call.contentType, bodyOf(call)));
  const proposed = decode(objectSchema, bodyOf(call));
  checkPreconditions(current, { uid: proposed.metadata.uid || undefined });
  if (isCustom(current) && proposed.metadata.resourceVersion === "") {
    throw invalid(current, "metadata.resourceVersion: must be specified for an update");
  }
  return proposed;
}

function bodyOf({ body }: Call): unknown {
  return body === undefined ? undefined : JSON.parse(body);
}

function reply(status: number, body: object): ApiResponse {
  return { status, body: jsonOf(body), warnings: [] };
}

function written(status: number, object: ApiObject, before: ApiObject | undefined): ApiResponse {
  const warnings = newUnqualifiedFinalizers(object, before).map(
    (name) => `metadata.finalizers: "${name}": prefer a domain-qualified finalizer name`,
  );
  return { ...reply(status, object), warnings };
}
