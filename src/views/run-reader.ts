// Where runs are read from, for the terminal and the dashboard alike: this machine, or a cluster.
import type { LogPiece, LogRequest } from "../model/run/logs.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { RunName, RunSummary } from "../model/run/summary.ts";

/** Why a run or a step is as it is. All of it is plain text, and may quote anything that a step printed. */
export interface Explanation {
  readonly sentences: readonly string[];
  /** The ID of the node that the answer is about. */
  readonly nodeId: string | undefined;
  readonly logLines: readonly string[];
  readonly next: { readonly advice: string; readonly command?: string | undefined };
}

/** Something that a run created. */
export interface Creation {
  readonly kind: string;
  readonly name: string;
  readonly state: "in use" | "gone" | "retained" | "blocked";
  readonly reason: string | undefined;
}

/** Each iterable ends when its signal is aborted. A method throws if the source cannot be reached. */
export interface RunReader {
  /** Names the machine, or the context and namespace. */
  readonly description: string;
  /** Unset if it spans several, or if namespaces play no part. */
  readonly namespace: string | undefined;
  /** Newest first. */
  list(): Promise<RunSummary[]>;
  /** The whole list, at once and after each change. A slow reader gets only the latest. */
  followList(signal: AbortSignal): AsyncIterable<RunSummary[]>;
  /** With its nodes decompressed. Undefined if there is none. */
  get(name: RunName): Promise<StoredRun | undefined>;
  /** As `followList`. It gives undefined, and ends, once the run is gone. */
  follow(name: RunName, signal: AbortSignal): AsyncIterable<StoredRun | undefined>;
  logs(run: StoredRun, request: LogRequest, signal: AbortSignal): AsyncIterable<LogPiece>;
  explain(run: StoredRun, nodeId: string | undefined): Promise<Explanation>;
  creations(run: StoredRun): Promise<Creation[]>;
  /** The command line that does `verb` to exactly this run, ready to paste into a shell. */
  commandFor(run: StoredRun, verb: string, ...rest: string[]): string;
}
