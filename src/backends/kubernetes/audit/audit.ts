// Finds what batch engines have left behind on a cluster. It only reads, and needs nothing installed.
//
// The lists are not one snapshot, so they only raise suspicion. An object is reported if it is still a leak once its
// owner has been read again, by name, and an owner is gone only if that read says so.
import type { KubeClient } from "../../../kube/client.ts";
import {
  type AuditReport,
  DEFAULT_MIN_AGE_MS,
  type Finding,
  matchesText,
  type Retained,
  type RuleName,
  RULES,
} from "../../../model/audit.ts";
import type { Clock } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { CLAIM, DEBT, type Kind, WORKFLOW } from "./facts/kinds.ts";
import { Reader } from "./facts/reader.ts";
import type { Subject } from "./facts/subject.ts";
import { askingAfresh, type Surroundings } from "./facts/surroundings.ts";
import { NOTHING, sumOf } from "./holdings.ts";
import { Inventory, type Scope } from "./inventory.ts";
import { debtFinding, debtsIn, readLedger } from "./ledgers.ts";
import { imagePullWait, unqualifiedFinalizer } from "./rules/advice.ts";
import { findingOf, judge, type Moment, suspect } from "./rules/judge.ts";
import { stuckNamespace } from "./rules/stuck.ts";

/** Also the most requests that are in flight. */
const JUDGED_AT_ONCE = 16;
/** A record is held in memory whole. */
const RECORDS_AT_ONCE = 4;

export interface AuditOptions extends Scope {
  readonly minAgeMs?: number;
  /** Only these are reported. All by default. */
  readonly rules?: readonly RuleName[] | undefined;
  /** Only what has this text in its rule, kind, namespace or name is reported. */
  readonly match?: string | undefined;
}

type Examined = Pick<AuditReport, "findings" | "tooYoung">;

/** Rejects only if the cluster cannot be reached or refuses the selector. Other failures are in `unscanned`. */
export async function auditCluster(
  client: KubeClient,
  options: AuditOptions = {},
  clock: Clock = systemClock,
): Promise<AuditReport> {
  const gaps = new Map<string, string>();
  const noteGap = (kind: Kind, error: unknown): void => {
    if (!gaps.has(kind.name)) gaps.set(kind.name, messageOf(error));
  };
  const inventory = new Inventory(new Reader(client, clock), options, noteGap);
  // From before the lists, so that a slow scan does not age what it saw.
  const moment = { now: clock.now(), minAgeMs: options.minAgeMs ?? DEFAULT_MIN_AGE_MS };
  await inventory.take();

  const afresh = askingAfresh(new Reader(client, clock), noteGap);
  const heads = inventory.heldHeads();
  const read = await inBatches(heads, RECORDS_AT_ONCE, (head) => readLedger(head, inventory, afresh, moment.now));
  const ledgers = read.filter((each) => each !== undefined);
  const subjects = inventory.subjects();
  const examined = await inBatches(subjects, JUDGED_AT_ONCE, examiner(inventory, afresh, moment));
  const overdue = ledgers.flatMap(({ finding }) => finding ?? []);
  const isRipe = ({ ageSeconds }: Finding): boolean => ageSeconds * 1000 >= moment.minAgeMs;
  examined.push({ findings: overdue.filter(isRipe), tooYoung: overdue.filter((finding) => !isRipe(finding)) });
  // After the records, since that is the way in which entries move. No controller sees to a debt, however young.
  const debts = (await debtsIn(client, options).catch((error: unknown) => noteGap(DEBT, error))) ?? [];
  examined.push({ findings: debts.map((debt) => debtFinding(debt, moment.now)), tooYoung: [] });

  const isWanted = (finding: Parameters<typeof matchesText>[0]): boolean =>
    (options.rules?.includes(finding.rule) ?? true) && matchesText(finding, options.match ?? "");
  const findings = examined.flatMap((each) => each.findings).filter(isWanted);
  const order = Object.keys(RULES);
  findings.sort((a, b) => order.indexOf(a.rule) - order.indexOf(b.rule) || b.ageSeconds - a.ageSeconds);
  const leaks = findings.filter(({ severity }) => severity === "leak");
  const kept = subjects.map((subject) => [subject, retentionOf(subject, inventory.ownerOf(subject))] as const);
  const retained = totalRetained([...kept, ...ledgers.flatMap(({ detached }) => detached)]);
  return {
    findings,
    total: {
      leaks: leaks.length,
      advice: findings.length - leaks.length,
      holds: sumOf(leaks.map(({ holds }) => holds)),
    },
    tooYoung: examined.flatMap((each) => each.tooYoung).filter(isWanted),
    retained,
    ledgers: ledgers
      .map(({ ledger }) => ledger)
      .filter(
        (ledger) => ledger.entries.length > 0 && isWanted({ ...ledger, rule: "blocked-cleanup", kind: WORKFLOW.name }),
      ),
    held: {
      retained: sumOf(retained.map(({ holds }) => holds)),
      blocked: sumOf(ledgers.map(({ blocked }) => blocked)),
    },
    scanned: inventory.scanned,
    unscanned: Array.from(gaps, ([kind, reason]) => ({ kind, reason })),
  };
}

async function inBatches<T, R>(items: readonly T[], size: number, work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let start = 0; start < items.length; start += size) {
    results.push(...(await Promise.all(items.slice(start, start + size).map(work))));
  }
  return results;
}

function examiner(inventory: Inventory, afresh: Surroundings, moment: Moment): (subject: Subject) => Promise<Examined> {
  const confirming: Surroundings = { ...afresh, podsIn: async () => inventory.pods };
  const listed: Surroundings = {
    ...confirming,
    ownerOf: async (link, namespace) => inventory.find(link, namespace) ?? afresh.ownerOf(link, namespace),
  };
  return async (subject) => {
    const suspected = await suspect(subject, listed, moment.now);
    const ripe = findingOf(subject, suspected, moment);
    const confirmed = ripe && (await judge(subject, confirming, moment));
    const young = ripe ? undefined : findingOf(subject, suspected, { ...moment, minAgeMs: 0 });
    const others = [
      stuckNamespace(subject, inventory.terminatingIn(subject.name), moment.now),
      unqualifiedFinalizer(subject),
      await imagePullWait(subject, listed),
    ].map((suspicion) => findingOf(subject, suspicion, moment));
    return {
      findings: [confirmed, ...others].filter((finding) => finding !== undefined),
      tooYoung: young?.severity === "leak" ? [young] : [],
    };
  };
}

/** What ended runs keep by policy. */
function totalRetained(kept: readonly (readonly [Subject, reason: string | undefined])[]): Retained[] {
  const totals = new Map<string, Retained>();
  for (const [subject, reason] of kept) {
    if (reason === undefined) continue;
    const { count = 0, holds = NOTHING } = totals.get(reason) ?? {};
    totals.set(reason, { kind: subject.kind.name, reason, count: count + 1, holds: sumOf([holds, subject.holds]) });
  }
  return [...totals.values()].sort((a, b) => b.count - a.count);
}

function retentionOf(
  { kind, name, pod, deletion, owner: link }: Subject,
  owner: Subject | undefined,
): string | undefined {
  if (deletion || owner?.deletion || typeof link !== "object" || link.by !== "reference") return undefined;
  const { ending, claims } = owner?.run ?? {};
  if (pod) return pod.isLive ? undefined : ending?.keepsPods;
  return kind === CLAIM && claims?.names.includes(name) ? claims.keptBecause : undefined;
}
