// The first half of a simulation: faults strike at random, and then stop.
//
// Each seed turns on only some kinds of fault, since a mix of everything hides the bugs that need a calm stretch. They
// are set off by activity, not by the clock, because that is where the races are.
import { isWrite } from "../cluster/api/route.ts";
import type { Random, Range } from "../random.ts";
import { MINUTE_MS, SECOND_MS } from "../virtual-time.ts";
import type { World } from "../world.ts";
import {
  ABRUPT_ENDS,
  DISRUPTIONS,
  HARMLESS_INCIDENTS,
  INTERVENTIONS,
  LEASE_INCIDENTS,
  RARE_INTERVENTIONS,
} from "./incidents.ts";
import { REQUEST_FAULTS } from "./requests.ts";
import type { Incident } from "./stage.ts";
import { RECORD_DELETIONS, STALE_EDITS, TAMPERING } from "./tampering.ts";

const STORM_MS = 10 * MINUTE_MS;
const INCIDENT_MS: Range = [SECOND_MS, 10 * MINUTE_MS];
const INCIDENT_DELAY_MS: Range = [1, 20 * SECOND_MS];
const RESTART_MS: Range = [SECOND_MS / 10, 3 * MINUTE_MS];
const MAX_REQUEST_FAULTS: Range = [1, 12];

export class Storm {
  /** Whether every run must end as it would have with no fault at all. */
  readonly isHarmless: boolean;
  readonly #world: World;
  readonly #random: Random;
  readonly #stops: (() => void)[] = [];
  #endsAt: number;

  constructor(world: World, random: Random) {
    this.#world = world;
    this.#random = random;
    this.#endsAt = world.time.now() + STORM_MS;
    const [disrupts, intervenes, cutsShort] = [random.chance(0.45), random.chance(0.35), random.chance(0.25)];
    this.isHarmless = !disrupts && !intervenes && !cutsShort;
    this.#breakRequests();
    this.#causeIncidents(HARMLESS_INCIDENTS, random.integer([0, 6]));
    this.#causeIncidents(LEASE_INCIDENTS, random.integer([0, 3]));
    this.#causeIncidents(TAMPERING, random.pick([0, 0, 1, 3, 8]));
    this.#causeIncidents(RECORD_DELETIONS, random.pick([0, 0, 0, 0, 4]));
    this.#causeIncidents(DISRUPTIONS, disrupts ? random.integer([1, 8]) : 0);
    this.#causeIncidents(INTERVENTIONS, intervenes ? random.integer([1, 2]) : 0);
    this.#causeIncidents(RARE_INTERVENTIONS, intervenes ? 4 : 0);
    this.#causeIncidents(STALE_EDITS, intervenes ? 4 : 0);
    this.#causeIncidents(ABRUPT_ENDS, cutsShort ? 5 : 0);
  }

  /** Resolves when the faults have stopped and every incident is over. */
  async pass(): Promise<void> {
    const { time } = this.#world;
    await time.runFor(STORM_MS);
    for (const stop of this.#stops) stop();
    while (time.now() < this.#endsAt) await time.runFor(this.#endsAt - time.now());
  }

  #someOf<T>(table: Readonly<Record<string, T>>): [string, T][] {
    const share = this.#random.pick([0.25, 0.5, 1]);
    return Object.entries(table).filter(() => this.#random.chance(share));
  }

  #breakRequests(): void {
    const random = this.#random;
    const { network, journal } = this.#world;
    const faults = this.#someOf(REQUEST_FAULTS);
    const rate = random.pick([0.02, 0.08, 0.25]);
    let left = random.integer(MAX_REQUEST_FAULTS);
    const sparesAllButRecords = random.chance(0.2);
    const stop = network.intercept((call) => {
      // Renewals would use these faults up. The lease has incidents of its own.
      if (call.kind === "Lease") return undefined;
      const isOfRecord = call.kind?.startsWith("RunRecord");
      if (sparesAllButRecords && !isOfRecord) return undefined;
      const [name, fault] = (left > 0 && random.chance(rate) && random.pick(faults)) || [];
      const fate = fault?.(call, random);
      if (name === undefined || fate === undefined) return undefined;
      left--;
      journal.count("fault", name);
      if (isOfRecord && isWrite(call)) journal.count("fault", `${name}, of a ${call.kind}`);
      if (typeof fate.lands === "number") this.#lastAtLeast(fate.lands);
      if (fate.crashes) this.#restartLater();
      return fate;
    });
    this.#stops.push(stop);
  }

  #causeIncidents(table: Readonly<Record<string, Incident>>, count: number): void {
    const random = this.#random;
    const incidents = this.#someOf(table);
    const rate = count / random.pick([15, 50, 120]);
    let left = count;
    const stop = this.#world.cluster.store.subscribe(({ object }) => {
      const chosen = left > 0 && object.kind !== "Lease" && random.chance(rate) ? random.pick(incidents) : undefined;
      if (chosen === undefined) return;
      left--;
      this.#later(random.magnitude(INCIDENT_DELAY_MS), () => this.#cause(...chosen));
    });
    this.#stops.push(stop);
  }

  #cause(name: string, incident: Incident): void {
    const [world, random] = [this.#world, this.#random];
    // Half are long, because some bounds only show after minutes.
    const durationMs = random.chance(0.5) ? random.magnitude(INCIDENT_MS) : random.integer(INCIDENT_MS);
    const atEnd = (mend: () => void): void =>
      this.#later(durationMs, () => {
        world.journal.note("FAULT", () => `end of: ${name}`);
        mend();
        this.#restartLater();
      });
    world.journal.note("FAULT", () => name);
    if (incident({ world, random, durationMs, atEnd }) === false) return;
    world.journal.count("fault", name);
    this.#lastAtLeast(durationMs);
    this.#restartLater();
  }

  #restartLater(): void {
    this.#later(this.#random.magnitude(RESTART_MS), () => this.#world.ensureController());
  }

  #later(delayMs: number, callback: () => void): void {
    this.#lastAtLeast(delayMs);
    this.#world.time.after(delayMs, callback);
  }

  #lastAtLeast(durationMs: number): void {
    this.#endsAt = Math.max(this.#endsAt, this.#world.time.now() + durationMs);
  }
}
