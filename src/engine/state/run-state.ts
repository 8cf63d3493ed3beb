import type { EngineSettings } from "../../model/run/settings.ts";
import type { Children } from "./children.ts";
import type { Locks } from "./locks.ts";
import type { Inquiries } from "./lookups.ts";
import type { NodeTable } from "./node-table.ts";
import type { Reader } from "./object-reader.ts";
import type { RunRecord } from "./record.ts";
import type { Agenda } from "./work-queue.ts";

/** The state of one run. It holds no spec, because cleanup must work without a valid one. */
export interface RunState {
  readonly record: RunRecord;
  readonly nodes: NodeTable;
  readonly children: Children;
  readonly locks: Locks;
  readonly inquiries: Inquiries;
  readonly reader: Reader;
  readonly agenda: Agenda;
  readonly settings: EngineSettings;
}
