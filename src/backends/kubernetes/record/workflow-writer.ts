// Projects a run's record into its Workflow, for as long as nobody else changes that.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { settledStateOf } from "../../../engine/cleanup/settled.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { Target } from "../../../kube/resources.ts";
import { readAnnotation, type StoredMetadata, storedMetadataSchema } from "../../../model/children/child.ts";
import { ANNOTATION } from "../../../model/keys.ts";
import type { RecordedRun } from "../../../model/record/recorded-run.ts";
import { countRetained } from "../../../model/run/ledger.ts";
import { isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import { PortError, type Projection } from "../../../reconciler/ports.ts";
import { refuseSave } from "../refusals.ts";
import { type Compression, StatusFitter } from "./status-fitter.ts";
import type { Stamp } from "./workflow-object.ts";

/** For what the API server adds, and for what a client may. */
const MARGIN_BYTES = 32 * 1024;

export interface ProjectionLimits {
  readonly compression: Compression;
  /** The most that the cluster takes of one object. */
  readonly maxBytes: number;
}

const objectSchema = z.object({
  metadata: storedMetadataSchema,
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});

export class WorkflowWriter {
  readonly #client: KubeClient;
  readonly #target: Target;
  readonly #maxBytes: number;
  readonly #fitter: StatusFitter;
  /** Of the object as it was last read or written. Only a status that was written here is text. */
  #metadata: StoredMetadata;
  #spec: unknown;
  #status: { readonly json: string } | { readonly value: unknown };

  constructor(client: KubeClient, target: Target, object: unknown, limits: ProjectionLimits) {
    const { metadata, spec, status } = objectSchema.parse(object);
    this.#client = client;
    this.#target = { ...target, metadataOnly: true };
    this.#maxBytes = limits.maxBytes - Math.min(MARGIN_BYTES, limits.maxBytes / 8);
    this.#fitter = new StatusFitter(limits.compression);
    this.#metadata = metadata;
    this.#spec = spec;
    this.#status = { value: status };
  }

  /** Writes nothing if the Workflow shows the record as it is. */
  async write(recorded: RecordedRun): Promise<Projection> {
    const run = recorded.outline();
    const { spec, status: _status, ...rest } = run;
    const specMember = spec === undefined ? "" : `"spec":${JSON.stringify(spec)},`;
    const besideBytes = Buffer.byteLength(specMember + JSON.stringify(run.metadata));
    const { json, lacks } = this.#fitter.fit(run, recorded.nodes, besideBytes, this.#maxBytes);
    const isSameStatus =
      "json" in this.#status ? this.#status.json === json : isDeepStrictEqual(this.#status.value, JSON.parse(json));
    const hasNewContent = !isSameStatus || spec !== this.#spec;
    const retained = settledStateOf(run) && countRetained(recorded.ledger.values());
    const metadata = this.#metadataFor(run, { lacks, retained }, hasNewContent);
    if (hasNewContent || !hasSameMarks(metadata, this.#metadata)) {
      const body = `{${specMember}"status":${json},${JSON.stringify({ ...rest, metadata }).slice(1)}`;
      try {
        this.#metadata = objectSchema.parse(
          await this.#client.updateFromJson(this.#target, body).catch(refuseSave),
        ).metadata;
      } catch (error) {
        if (error instanceof PortError && error.kind === "too-large" && this.#fitter.shrink())
          return this.write(recorded);
        throw error;
      }
    }
    this.#spec = spec;
    this.#status = { json };
    const { resourceVersion } = this.#metadata;
    return { resourceVersion, bytes: besideBytes + json.length, hasEnded: isFinal(run.status?.phase) };
  }

  #metadataFor(
    run: StoredRun,
    facts: Pick<Stamp, "lacks" | "retained">,
    hasNewContent: boolean,
  ): StoredRun["metadata"] {
    const { metadata, status } = run;
    const { resourceVersion, generation = 0, deletionTimestamp, finalizers: present = [] } = this.#metadata;
    const answers = status?.requests?.map(({ id, refusal }) => [id, { refusal }] as const);
    const stamp: Stamp = {
      uid: metadata.uid,
      generation: generation + (hasNewContent ? 1 : 0),
      retries: status?.retries,
      ...facts,
      expiresAt: settledStateOf(run)?.expiresAt,
      answers: answers && Object.fromEntries(answers),
    };
    // Kubernetes takes no new finalizer on an object that is being deleted.
    const finalizers = metadata.finalizers?.filter((entry) => !deletionTimestamp || present.includes(entry));
    const annotations = { ...metadata.annotations, [ANNOTATION.projection]: JSON.stringify(stamp) };
    return { ...metadata, resourceVersion, generation, finalizers, annotations };
  }
}

/**
 * The stamp's generation is worth no write of its own, which would fail an `argo retry` that follows an edit of the spec.
 * One that is behind only has the next controller read the run's record.
 */
function hasSameMarks(one: StoredMetadata, other: StoredMetadata): boolean {
  const stampOf = (metadata: StoredMetadata): object | undefined =>
    readAnnotation({ metadata }, ANNOTATION.projection, z.looseObject({}));
  const marksOf = (metadata: StoredMetadata): unknown => [
    { ...metadata.labels },
    { ...metadata.annotations, [ANNOTATION.projection]: { ...stampOf(metadata), generation: undefined } },
    (metadata.finalizers ?? []).toSorted(),
  ];
  return isDeepStrictEqual(marksOf(one), marksOf(other));
}
