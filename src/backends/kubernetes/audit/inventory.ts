// Lists everything that an audit looks at.
import { hasStatus } from "../../../kube/api-error.ts";
import { FINALIZERS } from "../../../model/keys.ts";
import { UsageError } from "../../../model/service-errors.ts";
import { append } from "../../../util/lists.ts";
import {
  CLAIM,
  FLYTE_PLUGIN_KINDS,
  FLYTE_WORKFLOW,
  type Kind,
  KORIFI_KINDS,
  NAMESPACE,
  POD,
  RECORD,
  RECORD_KINDS,
  RUN_KINDS,
  TASK_ACTION,
  WORKFLOW,
} from "./facts/kinds.ts";
import type { OwnerLink } from "./facts/owner-link.ts";
import type { Reader } from "./facts/reader.ts";
import type { Subject } from "./facts/subject.ts";
import { keyOf, leadsTo, PodIndex } from "./facts/surroundings.ts";

export interface Scope {
  /** Unset for every namespace. */
  readonly namespace?: string | undefined;
  /** Narrows what is reported. Owners and pinning pods are read whatever their labels. */
  readonly labelSelector?: string | undefined;
  /** Narrows it to the runs of one instance, and what they own. */
  readonly instanceId?: string | undefined;
}

export class Inventory {
  readonly scanned: Record<string, number> = {};
  /** Undefined unless every pod was read. */
  pods: PodIndex | undefined;
  readonly #reader: Reader;
  readonly #scope: Scope;
  readonly #onFailure: (kind: Kind, error: unknown) => void;
  readonly #byName = new Map<string, Subject>();
  readonly #terminating = new Map<string, Subject[]>();
  readonly #selected: Subject[] = [];

  constructor(reader: Reader, scope: Scope, onFailure: (kind: Kind, error: unknown) => void) {
    this.#reader = reader;
    this.#scope = scope;
    this.#onFailure = onFailure;
  }

  /** Runs come before pods, so a pod that is seen live under an ended run was live after that end. */
  async take(): Promise<void> {
    await this.#reader.groups();
    for (const kind of [...RUN_KINDS, POD, CLAIM, ...RECORD_KINDS, ...KORIFI_KINDS]) await this.#list(kind);
    const hasFlyte = [FLYTE_WORKFLOW, TASK_ACTION].some(({ name }) => name in this.scanned);
    for (const kind of [...(hasFlyte ? FLYTE_PLUGIN_KINDS : []), NAMESPACE]) await this.#list(kind);
  }

  subjects(): Subject[] {
    const { instanceId } = this.#scope;
    if (instanceId === undefined) return this.#selected;
    return this.#selected.filter((subject) => (subject.instanceId ?? this.ownerOf(subject)?.instanceId) === instanceId);
  }

  /** The heads that are held for the runs among `subjects`, and those that are among them. */
  heldHeads(): Subject[] {
    const heads = this.subjects().flatMap((subject) => {
      if (subject.kind === WORKFLOW) return this.named(RECORD, subject.namespace, subject.uid) ?? [];
      return subject.kind === RECORD ? subject : [];
    });
    return [...new Set(heads)].filter(({ finalizers }) => finalizers.includes(FINALIZERS.record));
  }

  named(kind: Kind, namespace: string, name: string): Subject | undefined {
    return this.#byName.get(keyOf(kind, namespace, name));
  }

  /** Undefined does not mean gone: it may be younger than the list, or on a page that failed. */
  find(link: OwnerLink, namespace: string): Subject | undefined {
    const namesake = this.named(link.kind, namespace, link.name);
    return namesake && leadsTo(link, namesake) ? namesake : undefined;
  }

  ownerOf({ owner, namespace }: Subject): Subject | undefined {
    return typeof owner === "object" ? this.find(owner, namespace) : undefined;
  }

  terminatingIn(namespace: string): readonly Subject[] {
    return this.#terminating.get(namespace) ?? [];
  }

  async #list(kind: Kind): Promise<void> {
    const { namespace } = this.#scope;
    const { subjects, count, failure } = await this.#reader.list(kind, { namespace, keep: matters });
    // Like every client, an audit does without the records that it may not read.
    if (RECORD_KINDS.includes(kind) && hasStatus(failure, 403)) return;
    if (failure !== undefined) this.#onFailure(kind, failure);
    else if (!(await this.#reader.resourceOf(kind))) return;
    this.scanned[kind.name] = count;
    if (kind === POD && failure === undefined) this.pods = new PodIndex(subjects);
    const isSelected = await this.#selection(kind, subjects);
    for (const subject of subjects) {
      this.#byName.set(keyOf(kind, subject.namespace, subject.name), subject);
      if (subject.deletion) append(this.#terminating, subject.namespace, subject);
      if (isSelected(subject)) this.#selected.push(subject);
    }
  }

  async #selection(kind: Kind, subjects: readonly Subject[]): Promise<(subject: Subject) => boolean> {
    const { namespace, labelSelector } = this.#scope;
    if (labelSelector === undefined) return () => true;
    // Listing namespaces takes a right that the owner of one seldom has.
    if (kind === NAMESPACE && !subjects.some(({ deletion }) => deletion)) return () => false;
    const { subjects: matches, failure } = await this.#reader.list(kind, { namespace, labelSelector, keep: matters });
    if (hasStatus(failure, 400)) throw new UsageError(`--selector: ${failure.message}`);
    if (failure !== undefined) this.#onFailure(kind, failure);
    const uids = new Set(matches.map(({ uid }) => uid));
    return ({ uid }) => uids.has(uid);
  }
}

/** Most pods of a cluster have nothing to do with batch work. */
function matters({ pod, owner, finalizers }: Subject): boolean {
  return !pod || typeof owner === "object" || finalizers.length > 0 || pod.claims.length > 0;
}
