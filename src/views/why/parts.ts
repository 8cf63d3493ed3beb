// What answers are made from and of, and the pieces that several share. Nothing in this folder does I/O.
import type { Pod } from "../../model/children/child.ts";
import { ANNOTATION } from "../../model/keys.ts";
import type { Commands, Facts } from "../../model/run/facts.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import { spanOf } from "../../util/words.ts";
import { referenceTo } from "../steps/find.ts";
import type { Outline } from "../steps/outline.ts";

/** Why a run or a step is as it is. All of it is plain text, and may quote anything that a step printed. */
export interface Explanation {
  readonly sentences: readonly string[];
  /** The ID of the node that the answer is about. */
  readonly nodeId: string | undefined;
  readonly logLines: readonly string[];
  readonly next: { readonly advice: string; readonly command?: string | undefined };
}

export interface Lookup {
  readonly run: StoredRun;
  readonly outline: Outline;
  readonly facts: Facts;
  readonly commands: Commands;
}

export type Next = Explanation["next"];

export interface Answer {
  readonly sentences: readonly string[];
  readonly next: Next;
  readonly node?: NodeStatus | undefined;
  /** Set if the end of this node's log belongs to the answer. */
  readonly logOf?: NodeStatus | undefined;
}

const MAX_QUOTE_LENGTH = 600;

/** Other people's text on one line, ending as a sentence does. */
export function quoted(text: string): string {
  const line = text.trim().replaceAll(/\s+/g, " ");
  if (line.length > MAX_QUOTE_LENGTH) return `${line.slice(0, MAX_QUOTE_LENGTH)}…`;
  return /[.!?]$/.test(line) ? line : `${line}.`;
}

export function since({ facts }: Lookup, time: string | null | undefined): string {
  return spanOf(time, undefined, facts.now) || "0s";
}

export function stepName({ outline }: Lookup, node: { readonly name: string }): string {
  return `Step ${outline.label(node)}`;
}

export function podOf({ facts }: Lookup, node: NodeStatus): Pod | undefined {
  return facts.children.find(
    (child): child is Pod => child.kind === "Pod" && child.metadata.annotations?.[ANNOTATION.nodeName] === node.name,
  );
}

export function stepCommand(
  { run, outline, commands }: Lookup,
  verb: string,
  node: NodeStatus,
  ...rest: string[]
): string {
  return commands.wakeless(run, verb, referenceTo(outline, node), ...rest);
}

export function follow({ run, commands }: Lookup, advice = "Follow the run."): Next {
  return { advice, command: commands.wakeless(run, "watch") };
}

/** Undefined for a local run. */
export function kubectl({ run, commands }: Lookup, ...words: string[]): string | undefined {
  return commands.kubectl?.(run.metadata.namespace, ...words);
}

export function around(before: readonly string[], answer: Answer, after: readonly string[] = []): Answer {
  return { ...answer, sentences: [...before, ...answer.sentences, ...after] };
}
