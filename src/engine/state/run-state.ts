import type { EngineSettings } from "../../model/run/settings.ts";
import type { Children } from "./children.ts";
import type { Ledger } from "./ledger.ts";
import type { Locks } from "./locks.ts";
import type { Lookups } from "./lookups.ts";
import type { NodeTable } from "./node-table.ts";
import type { ObjectReader } from "./object-reader.ts";
import type { RunRecord } from "./record.ts";
import type { WorkQueue } from "./work-queue.ts";

/** The state of one run. It holds no spec, because cleanup must work without a valid one. */
export interface RunState {
  readonly record: RunRecord;
  readonly nodes: NodeTable;
  readonly children: Children;
  readonly ledger: Ledger;
  readonly locks: Locks;
  readonly lookups: Lookups;
  readonly reader: ObjectReader;
  readonly workQueue: WorkQueue;
  readonly settings: EngineSettings;
}
