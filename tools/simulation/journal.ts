import type { Excuses, Exemption } from "./checks/exemptions.ts";
import { SECOND_MS, START_MS, type VirtualTime } from "./virtual-time.ts";

export type Property =
  | "nothing left"
  | "at most once"
  | "no result lost"
  | "whole work"
  | "final states"
  | "evaluated once"
  | "the record"
  | "the ledger"
  | "teardown"
  | "true status"
  | "requests"
  | "retention"
  | "etiquette"
  | "budgets"
  | "locks"
  | "one leader"
  | "convergence"
  | "no internal error";

/** What a simulation has to tell: its trace, what it exercised, and the promises that it saw broken. */
export class Journal {
  readonly violations: string[] = [];
  readonly counts = new Map<string, number>();
  readonly exemptions = new Set<Exemption>();
  readonly #time: VirtualTime;
  readonly #onLine: ((line: string) => void) | undefined;

  constructor(time: VirtualTime, onLine: ((line: string) => void) | undefined) {
    this.#time = time;
    this.#onLine = onLine;
  }

  /** The text is made only when someone reads the trace. */
  note(actor: string, text: () => string): void {
    if (this.#onLine === undefined) return;
    const seconds = ((this.#time.now() - START_MS) / SECOND_MS).toFixed(3);
    this.#onLine(`${seconds.padStart(9)}  ${actor.padEnd(13)} ${text()}`);
  }

  count(group: string, what: string): void {
    const key = `${group}: ${what}`;
    this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
  }

  /** Excuses come in only here, where a check has failed, so an exemption is counted only when it is needed. */
  violation(property: Property, message: string, excuses: Excuses = {}): void {
    const text = `${property}: ${message}`;
    const exemption = (Object.keys(excuses) as Exemption[]).find((name) => excuses[name]);
    if (exemption !== undefined) return this.#exempt(exemption, text);
    if (this.violations.includes(text)) return;
    this.violations.push(text);
    this.note("VIOLATION", () => text);
  }

  #exempt(name: Exemption, text: string): void {
    this.exemptions.add(name);
    this.note("EXEMPT", () => `${text} (${name})`);
  }
}
