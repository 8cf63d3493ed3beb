// What a server asks of the place that it serves: a backend for each caller, and the few things that callers share.
import type { PostgresArchive } from "../archive/postgres-archive.ts";
import type { AuditReport } from "../model/audit.ts";
import type { CatalogKind, CatalogName, CatalogObject } from "../model/catalog.ts";
import type { Feedback } from "../model/feedback.ts";
import type { DataMap } from "../model/manifest/data.ts";
import type { RunHeading } from "../model/run/query.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { Backend, ClusterCaller, LocalCaller } from "./backend.ts";

/** The templates, schedules and bindings that are stored there. */
export interface Catalog {
  list(kind: CatalogKind, namespace: string | undefined): Promise<CatalogObject[]>;
  get(name: CatalogName): Promise<CatalogObject | undefined>;
  create(name: Omit<CatalogName, "name">, object: DataMap): Promise<CatalogObject>;
  /** A `Conflict` unless the object has the stored `resourceVersion`. */
  update(name: CatalogName, object: CatalogObject): Promise<CatalogObject>;
  /** A CronWorkflow takes its runs with it. */
  delete(name: CatalogName, uid: string): Promise<void>;
}

/** In the words of Kubernetes' RBAC. */
export interface Access {
  readonly verb: "get" | "list" | "watch" | "create" | "delete";
  readonly resource: "workflows" | "pods/log" | `${Lowercase<CatalogKind>}s`;
  /** Unset is every namespace. */
  readonly namespace: string | undefined;
  readonly name?: string | undefined;
}

/** One set of rights. All that it gives acts with these, and with no others. */
export interface Principal {
  readonly name: string;
  readonly catalog: Catalog;
  /** Only a cluster has one. */
  readonly audit?: () => Promise<AuditReport>;
  /** Rejects unless it may. To be called before anything is read for it that callers share. */
  authorize(access: Access): Promise<void>;
  /** With no namespace it spans all that is served. The backend needs no closing. */
  open(namespace: string | undefined, feedback: Feedback): { caller: LocalCaller | ClusterCaller; backend: Backend };
}

export interface FeedListener {
  /** `version` is above that of every earlier change. `object` is a Workflow in Argo's shape. */
  changed(heading: RunHeading, version: number, object: object): void;
  gone(uid: string): void;
  /** All that exist have been told of. */
  listed(uids: ReadonlySet<string>): void;
}

/** Every run that is served, as the server's own rights show it. */
export interface RunFeed {
  /** Up to which it has told of every change. */
  readonly version: number;
  start(listener: FeedListener, onError: (error: unknown) => void): void;
  /** Tells of what has changed. Absent where changes are told as they happen. */
  readonly poll?: () => Promise<void>;
  /** Takes the JSON of an object that it has told of. */
  read(json: string, { withNodes }: { withNodes: boolean }): StoredRun;
  stop(): void;
}

export interface ServiceAccount {
  readonly namespace: string;
  readonly name: string;
  readonly annotations?: Readonly<Record<string, string>> | undefined;
}

export interface Host {
  /** Unset is every namespace. */
  readonly namespace: string | undefined;
  readonly instanceId: string | undefined;
  /** The rights of the process itself. */
  readonly own: Principal;
  readonly feed: RunFeed;
  readonly archive?: PostgresArchive | undefined;
  /** By key. Empty if there is no such Secret. */
  secret(namespace: string, name: string): Promise<ReadonlyMap<string, Buffer>>;
  actAs(account: ServiceAccount): Promise<Principal>;
  /** Tells whoever looks at the binding, best effort. */
  reportFault?(binding: CatalogObject, message: string): void;
  close(): Promise<void>;
}
