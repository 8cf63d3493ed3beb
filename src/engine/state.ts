import type { Agenda } from "./agenda/agenda.ts";
import type { Children } from "./children/children.ts";
import type { Locks } from "./locks/locks.ts";
import type { Inquiries } from "./outside/inquiries.ts";
import type { Reader } from "./outside/reader.ts";
import type { EngineSettings } from "./settings.ts";
import type { NodeTable } from "./status/node-table.ts";
import type { RunRecord } from "./status/record.ts";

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
