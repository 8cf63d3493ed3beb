// A run's record on a cluster: a small head, which is changed by compare-and-swap, and the pages that it commits.
//
// The entries are lines of JSON. The newest are in the head's `tail`, and move to a page once that is full. The head
// names the last page, and each page the one before it. Their bytes, in order, are one gzip stream. A page's name
// holds a hash of its content, so it can be written twice, and cannot change unnoticed.
import { createHash } from "node:crypto";
import { constants, gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { hasStatus, isNamespaceEnding, unlessOvertaken } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { type Collection, RECORD_PAGES, RECORDS, type Resource } from "../../../kube/resources.ts";
import { type StoredMetadata, storedMetadataSchema } from "../../../model/children/child.ts";
import { ANNOTATION, FINALIZERS, hasFinalizer, isOurFinalizer, LABEL, REQUEST_PREFIX } from "../../../model/keys.ts";
import { MAX_RUN_NAME_LENGTH } from "../../../model/manifest/rules/names.ts";
import { type Entry, entrySchema, FORMAT, NewerFormatError } from "../../../model/record/entries.ts";
import { RecordedRun, type RunObject } from "../../../model/record/recorded-run.ts";
import { CLEANED_UP } from "../../../model/run/cleanup-report.ts";
import { childMetadata } from "../../../model/run/ownership.ts";
import { runConditionOf, type StoredRun } from "../../../model/run/stored-run.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { type Clock, pause } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import type { RunRef } from "../adapters/selectors.ts";

/** etcd keeps every version of the head, so it is small. Each write compresses the whole tail. */
const MAX_TAIL = { bytes: 3 * 1024, plainBytes: 48 * 1024 };
const MAX_PAGE_BYTES = 512 * 1024;
const PAGES_PER_LIST = 100;
/** Several times what a run within the limits comes to. */
const MAX_PLAIN_BYTES = 1024 * 1024 * 1024;
/** A long record is read in slices, so that the lease is renewed meanwhile. */
const ENTRIES_PER_SLICE = 10_000;
const NEWLINE = 0x0a;

export const metadataSchema = z.object({ metadata: storedMetadataSchema });
const headSchema = metadataSchema.extend({
  format: z.int(),
  lastPage: z.string().optional(),
  tail: z.string().default(""),
});
const pageSchema = metadataSchema.extend({ previous: z.string().optional(), data: z.string().default("") });

type Head = z.infer<typeof headSchema>;
type Page = z.infer<typeof pageSchema>;

export class DamagedRecordError extends Error {
  override readonly name = "DamagedRecordError";
}

/** One call at a time. */
export class ClusterRecord {
  /** What the record adds up to, as of the last call. */
  recorded = new RecordedRun();
  /** The Workflow as the record last noted it, for when that is gone. */
  likeness: RunObject | undefined;
  /** Pages that no head will ever name, as the last whole reading found them. */
  garbage: StoredMetadata[] = [];
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #run: RunRef;
  readonly #pageBytes: number;
  #head: StoredMetadata | undefined;
  /** In order. */
  #pages: StoredMetadata[] = [];
  /** The entries that are in no page. */
  #tail: Buffer = Buffer.alloc(0);
  /** Whether the next reading must be a whole one, also if the head has not changed. */
  #isInDoubt = false;
  /** A create of the head has failed in a way that does not tell whether it took effect. */
  #mayExist = false;
  /** The version of the head that the last write was to replace. While the head has it, that write may yet land. */
  #contestedVersion: string | undefined;
  /** Entries have been dropped for lack of room, so none that follows them can be stored. */
  #hasOverflowed = false;

  constructor(client: KubeClient, clock: Clock, run: RunRef, maxObjectBytes = Infinity) {
    this.#client = client;
    this.#clock = clock;
    this.#run = run;
    this.#pageBytes = Math.min(MAX_PAGE_BYTES, Math.floor(maxObjectBytes / 2));
  }

  /** As of the last call. */
  get head(): StoredMetadata | undefined {
    return this.#head;
  }

  /** Catches up, at the cost of what is new. Says whether there is a record. After damage, a write begins it anew. */
  async read(): Promise<boolean> {
    const object = await this.#client.get({ ...this.#collection(RECORDS), name: this.#run.uid });
    const head = headSchema.optional().parse(object);
    if (head && head.format > FORMAT) throw new NewerFormatError(`the record of ${this.#run.name}`, head.format);
    const known = this.#isInDoubt ? undefined : this.#head;
    if (head && head.metadata.resourceVersion === known?.resourceVersion) return true;
    try {
      if (!head || head.metadata.uid !== known?.uid || !(await this.#readOn(head))) {
        this.#forget();
        if (head) await this.#readWhole(head);
      }
    } catch (error) {
      this.#forget();
      this.#isInDoubt = true;
      if (error instanceof DamagedRecordError) this.#head = head?.metadata;
      throw error;
    }
    this.#isInDoubt = false;
    this.#head = head?.metadata;
    return head !== undefined;
  }

  /** Commits the entries, unless the head has changed since it was read. With `isHeld` no deletion takes the record. */
  async append(entries: readonly Entry[], run: StoredRun, isHeld: boolean): Promise<void> {
    if (this.#hasOverflowed) return this.#overflow(isHeld);
    // The caller acts on what is committed, so a write that had no answer must be overtaken, even by an empty entry.
    const isContested = this.#head !== undefined && this.#head.resourceVersion === this.#contestedVersion;
    const due: readonly Entry[] = entries.length === 0 && isContested ? [{ type: "run" }] : entries;
    if (due.length === 0 && this.#head && hasHold(this.#head, isHeld)) return;
    const lines = due.map((entry) => `${JSON.stringify(entry)}\n`).join("");
    let tail = Buffer.concat([this.#tail, Buffer.from(lines)]);
    let packed: Buffer = gzipSync(tail, tail.length > MAX_PAGE_BYTES ? { level: constants.Z_BEST_SPEED } : {});
    const isFull = packed.length > MAX_TAIL.bytes || tail.length > MAX_TAIL.plainBytes;
    const added = isFull ? await this.#writePages(packed, run, isHeld) : [];
    if (added.length > 0) packed = tail = Buffer.alloc(0);
    if (this.#head && packed.length > this.#pageBytes) return this.#overflow(isHeld);

    const known = this.#head ? withOwnAnnotations(this.#head) : metadataOf(run, this.#run.uid);
    const isReopened = !isHeld && runConditionOf(run.status, CLEANED_UP)?.status === "False";
    const metadata = withReopened(this.#head?.deletionTimestamp ? known : withHold(known, isHeld), isReopened);
    const fields = {
      format: FORMAT,
      lastPage: (added.at(-1) ?? this.#pages.at(-1))?.name,
      tail: packed.toString("base64"),
    };
    const head = { apiVersion: RECORDS.apiVersion, kind: "RunRecord", metadata, ...fields };
    const heads = { ...this.#collection(RECORDS), metadataOnly: true };
    this.#contestedVersion = this.#head?.resourceVersion;
    const written = this.#head
      ? this.#client.update({ ...heads, name: known.name }, head)
      : this.#client.create(heads, head).catch((error: unknown) => this.#createFailed(error));
    this.#head = metadataSchema.parse(await written).metadata;
    this.#pages.push(...added);
    this.#tail = tail;
    for (const entry of entries) if (entry.type === "created") this.likeness = entry.object;
  }

  /** A namespace that is being deleted refuses a create before it looks whether the object is there. */
  async #createFailed(error: unknown): Promise<never> {
    const isRefused = hasStatus(error, 403);
    if (!isRefused) this.#mayExist = true;
    else if (this.#mayExist && isNamespaceEnding(error)) {
      const head = await this.#client.get({ ...this.#collection(RECORDS), name: this.#run.uid, metadataOnly: true });
      if (head !== undefined) throw new PortError("conflict", "an earlier write has made the record");
    }
    throw error;
  }

  /** Whether the head notes its own UID, by which a restored copy is told from it. Every write but the first does that. */
  get isSigned(): boolean {
    return this.#head?.annotations?.[ANNOTATION.recordUid] !== undefined;
  }

  /** Brings the pages in line with the head. A deletion in the foreground, or of the namespace, takes them one by one. */
  async holdPages(isHeld: boolean): Promise<void> {
    for (const [index, known] of this.#pages.entries()) {
      if (hasHold(known, isHeld)) continue;
      const page = await this.#hold(known, isHeld);
      if (isHeld && !(page && hasFinalizer(page, FINALIZERS.record))) {
        this.#isInDoubt = true;
        throw new PortError("conflict", `the page ${known.name} has been deleted`);
      }
      this.#pages[index] = page ?? withHold(known, false);
    }
  }

  /** Lets go of the parts that are being deleted. Until the run's status shows all that they hold, they must stay. */
  async releaseDeleted(): Promise<void> {
    for (const page of this.#pages) if (page.deletionTimestamp) await release(this.#client, RECORD_PAGES, page);
    if (this.#head?.deletionTimestamp) await release(this.#client, RECORDS, this.#head);
  }

  /**
   * The namespace is being deleted, and the head is full. All that is left to do is a cleanup that bears repeating, so it
   * goes on from memory, and the next controller would begin it again.
   */
  async #overflow(isHeld: boolean): Promise<void> {
    this.#hasOverflowed = true;
    if (!isHeld && this.#head && !this.#head.deletionTimestamp) await release(this.#client, RECORDS, this.#head);
  }

  /** Resolves to the page as it is then, if it exists. */
  async #hold(known: StoredMetadata, isHeld: boolean): Promise<StoredMetadata | undefined> {
    const target = { ...this.#collection(RECORD_PAGES), name: known.name, metadataOnly: true };
    let page: StoredMetadata | undefined = known;
    while (page && !hasHold(page, isHeld)) {
      const answer: unknown = await this.#client.mergePatch(target, holdPatch(page, isHeld)).catch(unlessOvertaken);
      page = metadataSchema.optional().parse(answer ?? (await this.#client.get(target)))?.metadata;
    }
    return page;
  }

  /** There are none if the namespace is being deleted, and the tail must do. */
  async #writePages(bytes: Buffer, run: StoredRun, isHeld: boolean): Promise<StoredMetadata[]> {
    const pages = { ...this.#collection(RECORD_PAGES), metadataOnly: true };
    const written: StoredMetadata[] = [];
    for (let start = 0; start < bytes.length; start += this.#pageBytes) {
      const previous = (written.at(-1) ?? this.#pages.at(-1))?.name;
      const data = bytes.toString("base64", start, start + this.#pageBytes);
      const name = this.#nameOf(this.#pages.length + written.length, { previous, data });
      const metadata = withHold(metadataOf(run, name), isHeld);
      const page = { apiVersion: RECORD_PAGES.apiVersion, kind: "RunRecordPage", metadata, previous, data };
      try {
        written.push(metadataSchema.parse(await this.#client.create(pages, page)).metadata);
      } catch (error) {
        if (hasStatus(error, 403) && isNamespaceEnding(error)) return [];
        const exists = hasStatus(error, 409) && error.reason === "AlreadyExists";
        const found = exists ? await this.#client.get({ ...pages, name }) : undefined;
        if (found === undefined) throw error;
        written.push(metadataSchema.parse(found).metadata);
      }
    }
    return written;
  }

  /** Says whether the head only adds to what is known. */
  async #readOn(head: Head): Promise<boolean> {
    const pages: Page[] = [];
    for (let name = head.lastPage; name !== this.#pages.at(-1)?.name; name = pages[0]?.previous) {
      if (name === undefined || pages.length === PAGES_PER_LIST) return false;
      const page = pageSchema.optional().parse(await this.#client.get({ ...this.#collection(RECORD_PAGES), name }));
      if (!page) return false;
      pages.unshift(page);
    }
    return this.#take(pages, head);
  }

  async #readWhole(head: Head): Promise<void> {
    const listed = new Map<string, Page>();
    const selectors = { labelSelector: `${LABEL.runUid}=${this.#run.uid}` };
    const lists =
      head.lastPage === undefined ? [] : this.#client.pages(this.#collection(RECORD_PAGES), selectors, PAGES_PER_LIST);
    for await (const { items } of lists) {
      for (const page of items.map((item) => pageSchema.parse(item))) listed.set(page.metadata.name, page);
    }
    const pages: Page[] = [];
    for (let name = head.lastPage; name !== undefined; name = pages.at(-1)?.previous) {
      const page = listed.get(name);
      if (!page || !listed.delete(name)) throw new DamagedRecordError(`its page ${name} is missing`);
      pages.push(page);
    }
    await this.#take(pages.reverse(), head);
    // A page for a later place may be about to be committed.
    const isOvertaken = ({ name }: StoredMetadata): boolean => Number(name.split("-").at(-2)) < pages.length;
    this.garbage = Array.from(listed.values(), ({ metadata }) => metadata).filter(isOvertaken);
  }

  /** Says whether these go on from what is known. */
  async #take(pages: readonly Page[], head: Head): Promise<boolean> {
    const altered = pages.find((page, index) => page.metadata.name !== this.#nameOf(this.#pages.length + index, page));
    if (altered) throw new DamagedRecordError(`its page ${altered.metadata.name} has been altered`);
    try {
      const tail = unpack([head.tail]);
      const lines = pages.length > 0 ? unpack([...pages.map(({ data }) => data), head.tail]) : tail;
      if (!lines.subarray(0, this.#tail.length).equals(this.#tail)) return false;
      for (let start = this.#tail.length, count = 1; start < lines.length; count++) {
        const end = lines.indexOf(NEWLINE, start);
        const entry = entrySchema.parse(JSON.parse(lines.toString("utf8", start, end)));
        if (entry.type === "created") this.likeness = entry.object;
        else this.recorded.apply(entry);
        start = end + 1;
        if (count % ENTRIES_PER_SLICE === 0) await pause(this.#clock, 0);
      }
      this.#tail = tail;
    } catch (cause) {
      throw new DamagedRecordError(`an entry cannot be read: ${messageOf(cause)}`, { cause });
    }
    for (const { metadata } of pages) this.#pages.push(metadata);
    return true;
  }

  #forget(): void {
    this.recorded = new RecordedRun();
    this.likeness = undefined;
    this.#hasOverflowed = false;
    this.#head = undefined;
    this.#pages = [];
    this.#tail = Buffer.alloc(0);
  }

  #nameOf(index: number, { previous = "", data }: Pick<Page, "previous" | "data">): string {
    return `${this.#run.uid}-${index}-${createHash("sha256").update(previous).update(data).digest("hex").slice(0, 16)}`;
  }

  #collection(resource: Resource): Collection {
    return { resource, namespace: this.#run.namespace, flow: this.#run.uid };
  }
}

/** Whether the run has anything left to do for which its record must be held. */
export function needsRecord({ metadata }: { metadata: Pick<StoredMetadata, "finalizers"> }): boolean {
  return metadata.finalizers?.some(isOurFinalizer) ?? false;
}

/**
 * Whether a head stands for something that its run still owes, whatever has become of the Workflow. One that was
 * restored from a backup does not: its original may be alive on another cluster.
 */
export function isGuarding(head: Pick<StoredMetadata, "uid" | "finalizers" | "annotations">): boolean {
  return hasFinalizer(head, FINALIZERS.record) && (head.annotations?.[ANNOTATION.recordUid] ?? head.uid) === head.uid;
}

/** Deleting its run with `Orphan` cuts a head or a page loose, and so does a restore. */
export function isLoose({ ownerReferences }: StoredMetadata): boolean {
  return !ownerReferences?.length;
}

/** Takes our finalizer off a head or a page, however others have changed that since. */
export async function release(client: KubeClient, resource: Resource, metadata: StoredMetadata): Promise<void> {
  const target = { resource, namespace: metadata.namespace, name: metadata.name, metadataOnly: true };
  let part: StoredMetadata | undefined = metadata;
  while (part?.uid === metadata.uid && hasFinalizer(part, FINALIZERS.record)) {
    if (await client.mergePatch(target, holdPatch(part, false)).catch(unlessOvertaken)) return;
    part = metadataSchema.optional().parse(await client.get(target))?.metadata;
  }
}

/** Deletes a head or a page, whatever holds it of ours. */
export async function discard(client: KubeClient, resource: Resource, metadata: StoredMetadata): Promise<void> {
  const { name, namespace, uid, deletionTimestamp } = metadata;
  await release(client, resource, metadata);
  if (deletionTimestamp) return;
  const target = { resource, namespace, name, metadataOnly: true };
  await client.delete(target, { propagationPolicy: "Background", uid }).catch(unlessOvertaken);
}

function unpack(parts: readonly string[]): Buffer {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part, "base64")));
  return bytes.length === 0 ? bytes : gunzipSync(bytes, { maxOutputLength: MAX_PLAIN_BYTES });
}

/** A deletion in the foreground must not wait for the record, which waits for the run. */
function metadataOf(
  run: StoredRun,
  name: string,
): Pick<StoredMetadata, "annotations" | "name" | "finalizers" | "ownerReferences"> {
  const metadata = childMetadata(run, name);
  const ownerReferences = metadata.ownerReferences?.map((owner) => ({ ...owner, blockOwnerDeletion: false }));
  // No label holds so long a name. The run is invalid, and needs its record to say so.
  if (run.metadata.name.length > MAX_RUN_NAME_LENGTH) delete metadata.labels?.[LABEL.workflow];
  return { ...metadata, name, ownerReferences };
}

/** The requests on a head were read with it, so the next commit has what came of them. */
function withOwnAnnotations(head: StoredMetadata): StoredMetadata {
  const kept = Object.entries(head.annotations ?? {}).filter(([key]) => !key.startsWith(REQUEST_PREFIX));
  return { ...head, annotations: { ...Object.fromEntries(kept), [ANNOTATION.recordUid]: head.uid } };
}

function withHold<T extends Pick<StoredMetadata, "finalizers">>(metadata: T, isHeld: boolean): T {
  const others = (metadata.finalizers ?? []).filter((entry) => entry !== FINALIZERS.record);
  return { ...metadata, finalizers: isHeld ? [...others, FINALIZERS.record] : others };
}

function withReopened<T extends Pick<StoredMetadata, "annotations">>(metadata: T, isReopened: boolean): T {
  const { [ANNOTATION.reopened]: _mark, ...others } = metadata.annotations ?? {};
  return { ...metadata, annotations: isReopened ? { ...others, [ANNOTATION.reopened]: "true" } : others };
}

/** A patch replaces the whole list, so it names the version that it was made from. */
function holdPatch(part: StoredMetadata, isHeld: boolean): object {
  return { metadata: { resourceVersion: part.resourceVersion, finalizers: withHold(part, isHeld).finalizers } };
}

/** A part that is being deleted is left as it is: it takes no new finalizer, and would go with its last one. */
function hasHold(part: StoredMetadata, isHeld: boolean): boolean {
  return part.deletionTimestamp !== undefined || hasFinalizer(part, FINALIZERS.record) === isHeld;
}
