// The archive, for someone at a terminal: through a server or straight from the database, and filling it from Argo's.
import * as z from "zod";
import { type ArgoRows, readArgoArchive } from "../archive/argo-tables.ts";
import { isDatabaseUrl } from "../archive/database.ts";
import { PostgresArchive } from "../archive/postgres-archive.ts";
import { importRun, readWorkflow } from "../backends/kubernetes/record/workflow-object.ts";
import type { Report } from "../model/feedback.ts";
import { formatSelector } from "../model/manifest/selector.ts";
import type { ArchivedName, ArchiveReader } from "../model/run/archived.ts";
import type { RunQuery } from "../model/run/query.ts";
import { type StoredRun, storedRunSchema } from "../model/run/stored-run.ts";
import { UnavailableError, UsageError } from "../model/service-errors.ts";
import { exactTime } from "../model/time.ts";
import { messageOf } from "../util/errors.ts";
import { fetchFor } from "../util/fetch.ts";
import { parseJsonAs } from "../util/json.ts";

const REQUEST_TIMEOUT_MS = 30_000;

const pageSchema = z.object({
  items: z.array(storedRunSchema),
  metadata: z.object({ continue: z.string().optional() }),
});

/** It sees what the token's owner may. */
class ServerArchive implements ArchiveReader {
  readonly #address: string;
  readonly #token: string | undefined;

  constructor(address: string, token: string | undefined) {
    this.#address = address.replace(/\/+$/, "");
    this.#token = token?.replace(/^Bearer /, "");
  }

  async find({ uid = "", ...name }: ArchivedName): Promise<StoredRun | undefined> {
    return storedRunSchema
      .optional()
      .parse(await this.#get(`/${encodeURIComponent(uid)}`, { ...name, shape: "record" }));
  }

  /** A page of large runs is cut short, so there may be several. */
  async list(query: RunQuery, limit: number, from?: string): Promise<StoredRun[]> {
    const { namespace, selector, createdAfter, finishedBefore } = query;
    const list = await this.#get("", {
      namespace,
      "listOptions.labelSelector": formatSelector(selector),
      "listOptions.limit": String(limit),
      "listOptions.continue": from,
      createdAfter: createdAfter === undefined ? undefined : exactTime(createdAfter),
      finishedBefore: finishedBefore === undefined ? undefined : exactTime(finishedBefore),
    });
    if (list === undefined) throw new UnavailableError(`${this.#address} is not a Wakeless server`);
    const { items, metadata } = pageSchema.parse(list);
    const hasMore = metadata.continue !== undefined && items.length < limit;
    return hasMore ? [...items, ...(await this.list(query, limit - items.length, metadata.continue))] : items;
  }

  async close(): Promise<void> {}

  /** Undefined if there is no such thing. */
  async #get(path: string, query: Record<string, string | undefined>): Promise<unknown> {
    const url = new URL(`${this.#address}/api/v1/archived-workflows${path}`);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const headers = this.#token ? { Authorization: `Bearer ${this.#token}` } : undefined;
    const failure = (why: string): UnavailableError =>
      new UnavailableError(`the archive at ${url.origin} cannot be read: ${why}`);
    const fetch = await fetchFor(url);
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }).catch(
      (error: unknown) => {
        throw failure(messageOf(error instanceof Error && error.cause ? error.cause : error));
      },
    );
    if (response.ok) return response.json();
    if (response.status === 404) return undefined;
    const { message = `HTTP ${response.status}` } =
      parseJsonAs(z.object({ message: z.string() }), await response.text()) ?? {};
    throw failure(response.status === 401 ? `${message}. Set WAKELESS_SERVER_TOKEN.` : message);
  }
}

/** `address` is that of a server, or of the database. */
export function openArchive(
  address: string,
  { instanceId, token }: { instanceId?: string; token?: string },
): ArchiveReader {
  if (isDatabaseUrl(address)) return new PostgresArchive({ instanceId, url: async () => address });
  if (/^https?:\/\//.test(address) && URL.canParse(address)) return new ServerArchive(address, token);
  throw new UsageError("the archive's address must start with https:// or http:// for a server, or with postgres://");
}

export interface ImportCounts {
  imported: number;
  /** They were there already, and stay as they are. */
  present: number;
  unreadable: number;
}

/** It is safe to repeat. A row that cannot be read is reported, and keeps no other back. */
export async function importFromArgo(source: ArgoRows, url: string, report: Report): Promise<ImportCounts> {
  const archive = new PostgresArchive({ instanceId: source.instanceId, url: async () => url });
  const counts = { imported: 0, present: 0, unreadable: 0 };
  const importRow = async ({ uid, json }: { uid: string; json: string }): Promise<keyof ImportCounts> => {
    let run: StoredRun;
    try {
      run = importRun(readWorkflow({ apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", ...JSON.parse(json) }));
    } catch (error) {
      const why = error instanceof z.ZodError ? z.prettifyError(error).replaceAll(/\s+/g, " ") : messageOf(error);
      report({ severity: "warning", message: `the run ${uid} cannot be read: ${why}` });
      return "unreadable";
    }
    const gap = run.status?.gap;
    if (gap !== undefined) report({ severity: "warning", message: `${run.metadata.name} is imported in part: ${gap}` });
    return (await archive.store(run, { replaces: false })) ? "imported" : "present";
  };
  try {
    for await (const rows of readArgoArchive(source)) {
      for (const outcome of await Promise.all(rows.map(importRow))) counts[outcome]++;
    }
    await archive.analyze();
    return counts;
  } finally {
    await archive.close();
  }
}
