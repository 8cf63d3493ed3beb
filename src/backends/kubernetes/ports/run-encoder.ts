// From a run to the text of the Workflow that stores it.
import type { RunStatus, StoredRun } from "../../../model/run/stored-run.ts";
import { NodePacker } from "./node-packer.ts";
import { UNTRACKED_FIELDS } from "./patches.ts";

export interface Compression {
  /** `status.nodes` is stored as `status.compressedNodes` from this many nodes, or this many bytes of them, on. */
  readonly minNodes: number;
  readonly minBytes: number;
}

/** Keeps what it can from one version of a run to the next. */
export class RunEncoder {
  readonly #compression: Compression;
  #packer: NodePacker | undefined;
  #spec: { value: unknown; member: string } | undefined;

  constructor(compression: Compression) {
    this.#compression = compression;
  }

  /** `changedNodeIds` names all that have changed since the last call. `overrides` are laid over the status. */
  encode(run: StoredRun, changedNodeIds: Iterable<string> = [], overrides?: object): string {
    const { spec, ...rest } = run;
    const metadata = { ...run.metadata, managedFields: UNTRACKED_FIELDS };
    const status = run.status && { ...this.#statusOf(run.status, changedNodeIds), ...overrides };
    if (!this.#spec || this.#spec.value !== spec) {
      this.#spec = { value: spec, member: spec === undefined ? "" : `"spec":${JSON.stringify(spec)},` };
    }
    return `{${this.#spec.member}${JSON.stringify({ ...rest, metadata, status }).slice(1)}`;
  }

  #statusOf(status: RunStatus, changedNodeIds: Iterable<string>): RunStatus {
    const { nodes, ...others } = status;
    if (nodes === undefined) return status;
    if (this.#packer?.nodes === nodes) this.#packer.noteChanges(changedNodeIds);
    else this.#packer = new NodePacker(nodes);
    const { minNodes, minBytes } = this.#compression;
    if (this.#packer.size < minNodes && Buffer.byteLength(JSON.stringify(nodes)) < minBytes) return status;
    return { ...others, compressedNodes: this.#packer.pack().toString("base64") };
  }
}
