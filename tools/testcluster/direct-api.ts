// A small API client for tests and tools. It shares no code with the product, so that it can check the product.
import type { IncomingMessage } from "node:http";
import { request, type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { z } from "zod";

const REQUEST_TIMEOUT_MS = 30_000;

const GROUPS = {
  workflows: "/apis/argoproj.io/v1alpha1",
  workflowtemplates: "/apis/argoproj.io/v1alpha1",
  cronworkflows: "/apis/argoproj.io/v1alpha1",
  runrecords: "/apis/wakeless.dev/v1alpha1",
  runrecordpages: "/apis/wakeless.dev/v1alpha1",
  poddisruptionbudgets: "/apis/policy/v1",
  roles: "/apis/rbac.authorization.k8s.io/v1",
  rolebindings: "/apis/rbac.authorization.k8s.io/v1",
  leases: "/apis/coordination.k8s.io/v1",
  jobs: "/apis/batch/v1",
} as const;

/** The path of a namespace's collection, or of one object in it. A resource that is not listed above is a core one. */
export function pathOf(namespace: string, resource: string, name?: string): string {
  const group = Object.entries(GROUPS).find(([plural]) => plural === resource)?.[1] ?? "/api/v1";
  return `${group}/namespaces/${namespace}/${resource}${name === undefined ? "" : `/${name}`}`;
}

const objectSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string().default(""), finalizers: z.array(z.string()).optional() }),
  status: z.looseObject({ compressedNodes: z.string().optional() }).optional(),
});

export type ApiObject = z.infer<typeof objectSchema>;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Rejects with an `ApiError` when the server refuses. A workflow's nodes come back decompressed. */
export class DirectApi {
  readonly #config = new KubeConfig();
  #options: Promise<RequestOptions> | undefined;

  constructor(kubeconfigPath: string) {
    this.#config.loadFromFile(kubeconfigPath);
  }

  async get(path: string): Promise<ApiObject> {
    return parseObject(JSON.parse(await this.text("GET", path)));
  }

  /** Undefined if there is no such object. */
  find(path: string): Promise<ApiObject | undefined> {
    return unlessMissing(this.get(path));
  }

  async list(path: string): Promise<ApiObject[]> {
    const { items } = z.object({ items: z.array(z.unknown()) }).parse(JSON.parse(await this.text("GET", path)));
    return items.map(parseObject);
  }

  async create(path: string, object: unknown): Promise<ApiObject> {
    return parseObject(JSON.parse(await this.text("POST", path, object)));
  }

  /** A list is sent as a JSON patch, and anything else as a merge patch. */
  async patch(path: string, patch: unknown): Promise<ApiObject> {
    return parseObject(JSON.parse(await this.text("PATCH", path, patch)));
  }

  /** `options` are DeleteOptions. An object that is already gone is no error. */
  async delete(path: string, options?: object): Promise<void> {
    await unlessMissing(this.text("DELETE", path, options));
  }

  async text(method: string, path: string, body?: unknown): Promise<string> {
    return text(await this.open(method, path, body, AbortSignal.timeout(REQUEST_TIMEOUT_MS)));
  }

  /** The answer as a stream. It has no deadline unless `signal` gives it one. */
  async open(method: string, path: string, body?: unknown, signal?: AbortSignal): Promise<IncomingMessage> {
    const options = await (this.#options ??= this.#connectionOptions());
    const payload = body === undefined ? "" : JSON.stringify(body);
    const patchType = Array.isArray(body) ? "json-patch+json" : "merge-patch+json";
    const headers = Object.assign({}, options.headers, {
      "Content-Type": `application/${method === "PATCH" ? patchType : "json"}`,
      "Content-Length": Buffer.byteLength(payload),
    });
    const url = `${this.#config.getCurrentCluster()?.server}${path}`;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, { ...options, method, headers, signal }, resolve)
        .on("error", reject)
        .end(payload);
    });
    const status = response.statusCode ?? 0;
    // A server that has just learnt of a resource asks for a moment to fill its cache.
    if (status === 429 && response.headers["retry-after"] !== undefined) {
      response.resume();
      await sleep(Number(response.headers["retry-after"]) * 1000, undefined, { signal });
      return this.open(method, path, body, signal);
    }
    if (status >= 400) throw new ApiError(status, `${method} ${path}: ${status} ${await text(response)}`);
    return response;
  }

  async #connectionOptions(): Promise<RequestOptions> {
    const options: RequestOptions = {};
    await this.#config.applyToHTTPSOptions(options);
    // The default agent keeps connections alive, which spares a handshake on each poll.
    return { ...options, agent: undefined };
  }
}

export async function unlessMissing<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

function parseObject(value: unknown): ApiObject {
  const object = objectSchema.parse(value);
  const compressed = object.status?.compressedNodes;
  if (!compressed) return object;
  const nodes: unknown = JSON.parse(gunzipSync(Buffer.from(compressed, "base64")).toString());
  return { ...object, status: { ...object.status, nodes } };
}
