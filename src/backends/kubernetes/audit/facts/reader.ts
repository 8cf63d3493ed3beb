// Reads objects by kind, whatever version the cluster serves. It sends nothing but GET.
import * as z from "zod";
import { ApiError, hasStatus, isNotFound, isUnserved } from "../../../../kube/api-error.ts";
import type { KubeClient } from "../../../../kube/client.ts";
import { CRDS, objectPath, type Resource, type Target } from "../../../../kube/resources.ts";
import { isClosed, type LedgerEntry } from "../../../../model/run/ledger.ts";
import { type Clock, pause } from "../../../../util/clock.ts";
import { messageOf } from "../../../../util/errors.ts";
import { memoize } from "../../../../util/memoize.ts";
import { ClusterRecord, DamagedRecordError, isGuarding } from "../../record/cluster-record.ts";
import { JOB, type Kind, NAMESPACE, RECORD_KINDS } from "./kinds.ts";
import { readSubject, type Subject } from "./subject.ts";

const PAGE_SIZE = 250;
/** A Workflow can be a megabyte. */
const CUSTOM_PAGE_SIZE = 50;
const RETRY_DELAYS_MS = [500, 2000];
const DISCOVERY = { resource: { apiVersion: "v1", plural: "" } };

const versionSchema = z.object({ groupVersion: z.string() });
const groupsSchema = z.object({ groups: z.array(z.object({ name: z.string(), versions: z.array(versionSchema) })) });
const resourcesSchema = z.object({ resources: z.array(z.object({ name: z.string() })) });

export interface Listing {
  readonly subjects: readonly Subject[];
  /** Of all objects read, kept or not. */
  readonly count: number;
  /** Why there may be more. */
  readonly failure: unknown;
}

export interface ListOptions {
  /** Unset for every namespace. */
  readonly namespace: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly keep?: (subject: Subject) => boolean;
}

/** It remembers which kinds are served, so a second look at the cluster takes a new one. */
export class Reader {
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #document = memoize((path: string) =>
    this.#insist(() => this.#client.send(DISCOVERY, { method: "GET", path })),
  );
  /** Undefined if the kind is not served. A list would not tell: without the permission it gets 403 either way. */
  readonly resourceOf = memoize((kind: Kind) => this.#discover(kind));

  constructor(client: KubeClient, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
  }

  /** Rejects if the cluster cannot be reached. */
  async groups(): Promise<z.infer<typeof groupsSchema>["groups"]> {
    const answer = groupsSchema.safeParse(await this.#document("/apis"));
    if (!answer.success) throw new ApiError("the answer to GET /apis is not a list of groups");
    return answer.data.groups;
  }

  async targetOf(kind: Kind, namespace: string, name: string): Promise<Target | undefined> {
    const resource = await this.resourceOf(kind);
    return resource && { resource, name, namespace: kind === NAMESPACE ? undefined : namespace };
  }

  /** Undefined only if the API server says that there is no such object, or no definition of its kind. */
  async get(kind: Kind, namespace: string, name: string): Promise<unknown> {
    const target = await this.targetOf(kind, namespace, name);
    if (!target) {
      const definition = `${kind.plural}.${kind.group}`;
      if ((await this.#get({ resource: CRDS, name: definition })) === undefined) return undefined;
      throw new ApiError(`${definition} is defined, but not served`);
    }
    return this.#get(target);
  }

  /** There are none if the record guards nothing, or is past reading. */
  async openEntriesOf(namespace: string, uid: string): Promise<LedgerEntry[]> {
    const record = new ClusterRecord(this.#client, this.#clock, { name: uid, namespace, uid });
    try {
      await this.#insist(() => record.read());
    } catch (error) {
      if (!(error instanceof DamagedRecordError)) throw error;
    }
    const entries = record.head && isGuarding(record.head) ? record.recorded.ledger.values() : [];
    return Array.from(entries).filter((entry) => !isClosed(entry));
  }

  /** Never rejects: what was read before a failure comes back with it. */
  async list(kind: Kind, { namespace, labelSelector, keep = () => true }: ListOptions): Promise<Listing> {
    let subjects: Subject[] = [];
    let count = 0;
    let failure: unknown;
    const take = (item: unknown): void => {
      count++;
      try {
        const subject = readSubject(kind, item);
        if (keep(subject)) subjects.push(subject);
      } catch (error) {
        failure ??= new Error(`one of them cannot be understood: ${describeMisreading(error)}`);
      }
    };
    try {
      const resource = await this.resourceOf(kind);
      await this.#insist(async () => {
        [subjects, count, failure] = [[], 0, undefined];
        if (!resource) return;
        if (kind === NAMESPACE && namespace !== undefined && labelSelector === undefined) {
          // A role in a namespace can allow this, but not a list.
          const own = await this.#client.get({ resource, name: namespace });
          return own === undefined ? undefined : take(own);
        }
        const metadataOnly = RECORD_KINDS.includes(kind);
        const collection = { resource, namespace: kind === NAMESPACE ? undefined : namespace, metadataOnly };
        const size = isBuiltIn(kind) || metadataOnly ? PAGE_SIZE : CUSTOM_PAGE_SIZE;
        for await (const page of this.#client.pages(collection, { labelSelector }, size)) page.items.forEach(take);
      });
    } catch (error) {
      failure = error;
    }
    return { subjects, count, failure };
  }

  async #discover(kind: Kind): Promise<Resource | undefined> {
    const { group, plural } = kind;
    if (isBuiltIn(kind)) return { apiVersion: group === "" ? "v1" : `${group}/v1`, plural };
    for (const { groupVersion } of (await this.groups()).find(({ name }) => name === group)?.versions ?? []) {
      const { resources } = resourcesSchema.parse(await this.#document(`/apis/${groupVersion}`));
      if (resources.some(({ name }) => name === plural)) return { apiVersion: groupVersion, plural };
    }
    return undefined;
  }

  async #get(target: Target): Promise<unknown> {
    try {
      return await this.#insist(() => this.#client.send(target, { method: "GET", path: objectPath(target) }));
    } catch (error) {
      if (isNotFound(error) && !isUnserved(error)) return undefined;
      throw error;
    }
  }

  /** 410 is a list whose snapshot expired between two pages. */
  async #insist<T>(read: () => Promise<T>): Promise<T> {
    for (const delayMs of RETRY_DELAYS_MS) {
      try {
        return await read();
      } catch (error) {
        if (!hasStatus(error, 410, 429, 500, 502, 503, 504)) throw error;
        await pause(this.#clock, delayMs);
      }
    }
    return read();
  }
}

function isBuiltIn(kind: Kind): boolean {
  return kind.group === "" || kind === JOB;
}

function describeMisreading(error: unknown): string {
  const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
  return issue ? `${issue.path.join(".")}: ${issue.message}` : messageOf(error);
}
