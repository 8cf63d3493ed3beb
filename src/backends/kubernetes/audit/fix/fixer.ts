// Carries out a plan. Each write follows a new read of the object and its owner, by the same rules as the scan, and
// names the UID and the version that were read. Nothing is written to an object that has not been saved.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isNamespaceEnding, isOvertaken, unlessOvertaken } from "../../../../kube/api-error.ts";
import type { KubeClient } from "../../../../kube/client.ts";
import type { Action, Finding, ObjectRef, RuleName } from "../../../../model/audit.ts";
import { LABEL } from "../../../../model/keys.ts";
import { countByKind, isOwedOutside } from "../../../../model/run/obligation.ts";
import { toYaml } from "../../../../model/manifest/yaml/write.ts";
import { type Clock, pause } from "../../../../util/clock.ts";
import { messageOf } from "../../../../util/errors.ts";
import { findDebts, reopenDebt } from "../../record/debts.ts";
import { DEBT, kindNamed } from "../facts/kinds.ts";
import { Reader } from "../facts/reader.ts";
import { readSubject, type Subject } from "../facts/subject.ts";
import { askingAfresh } from "../facts/surroundings.ts";
import { judge } from "../rules/judge.ts";
import type { Plan, Step } from "./plan.ts";

const MAX_CONFLICTS = 3;
/** Twice a pod's default grace period. */
const PATIENCE_MS = 60_000;
/** Once nothing runs, only a controller's finalizer can keep it, and a working controller is quick. */
const FINALIZER_PATIENCE_MS = 10_000;
const POLL_MS = 500;

export interface Outcome extends ObjectRef {
  readonly rule: RuleName;
  /** `fixed` is seen to be gone, or free of the finalizer. `pending` was deleted, but is still there. */
  readonly result: "fixed" | "pending" | "skipped" | "failed";
  readonly detail: string;
  readonly savedTo?: string | undefined;
}

export interface FixerOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly minAgeMs: number;
  /** Where each object is saved first. */
  readonly backupFolder: string;
  /** Where debts are settled. Unset, each goes back to a namespace with the name of its own. */
  readonly settleIn?: string | undefined;
  readonly onOutcome: (outcome: Outcome) => void;
}

type Verdict = Pick<Outcome, "result" | "detail">;

/** With a kind, a namespace and a UID, a file's name stays under 255 bytes. */
const MAX_NAME_LENGTH = 120;

export class Fixer {
  readonly #options: FixerOptions;
  readonly #reader: Reader;
  readonly #files = new Map<string, string>();

  constructor(options: FixerOptions) {
    this.#options = options;
    this.#reader = new Reader(options.client, options.clock);
  }

  /** One step's failure does not stop the others. Each is checked by itself. */
  async carryOut({ stages }: Plan): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    for (const stage of stages) {
      const endings: Promise<Outcome>[] = [];
      for (const step of stage) {
        const isDebt = step.finding.kind === DEBT.name;
        const verdict = await (isDebt ? this.#reopen(step) : this.#begin(step)).catch(failure);
        const ending = verdict
          ? Promise.resolve(verdict)
          : (isDebt ? this.#seeSettled(step) : this.#seeOff(step)).catch(failure);
        endings.push(ending.then((last) => this.#conclude(step.finding, last)));
      }
      outcomes.push(...(await Promise.all(endings)));
    }
    return outcomes;
  }

  /** Undefined once the object has been deleted, and is to be seen off. */
  async #begin({ finding, deletes, releases }: Step): Promise<Verdict | undefined> {
    for (let conflicts = 0; ; conflicts++) {
      const sighting = await this.#look(finding);
      if (!sighting) return { result: "skipped", detail: "it has gone by itself" };
      const { object, subject } = sighting;
      const { rule, action } = (await this.#judge(subject, this.#options.minAgeMs)) ?? {};
      if (rule !== finding.rule || !action || (action.needsNaming && !finding.action?.needsNaming)) {
        return { result: "skipped", detail: "it has changed since the scan, and no longer fits the plan" };
      }
      if (action.after.length > 0) return { result: "skipped", detail: "a live pod still needs it" };
      const finalizers = common(releases, action);
      if (!deletes && finalizers.length === 0) return { result: "skipped", detail: "the finalizer is no longer there" };
      this.#files.set(finding.uid, await saveObject(this.#options.backupFolder, finding, object));
      try {
        if (deletes) return await this.#delete(subject);
        await this.#release(subject, finalizers);
        return { result: "fixed", detail: `removed ${finalizers.join(", ")}` };
      } catch (error) {
        if (!isOvertaken(error) || conflicts >= MAX_CONFLICTS) throw error;
      }
    }
  }

  /** Waits for a deleted object to go, and removes the planned finalizers once nothing else needs it. */
  async #seeOff({ finding, releases }: Step): Promise<Verdict> {
    const { clock } = this.#options;
    let deadline = clock.now() + PATIENCE_MS;
    for (;;) {
      const { subject } = (await this.#look(finding)) ?? {};
      if (!subject) return { result: "fixed", detail: "deleted" };
      const isStopping = subject.pod?.isLive ?? false;
      const action = isStopping || releases.length === 0 ? undefined : (await this.#judge(subject, 0))?.action;
      const finalizers = action?.after.length === 0 ? common(releases, action) : [];
      if (clock.now() >= deadline) return stillThere(subject);
      if (finalizers.length > 0) await this.#release(subject, finalizers).catch(unlessOvertaken);
      if (!isStopping) deadline = Math.min(deadline, clock.now() + FINALIZER_PATIENCE_MS);
      await pause(clock, POLL_MS);
    }
  }

  /** Undefined once the debt is a record again. */
  async #reopen({ finding }: Step): Promise<Verdict | undefined> {
    const { client, clock, backupFolder, settleIn = finding.namespace } = this.#options;
    const [debt] = await findDebts(client, [`${LABEL.runUid}=${finding.uid}`]);
    if (!debt) return { result: "skipped", detail: "it has gone by itself" };
    this.#files.set(finding.uid, await saveObject(backupFolder, finding, debt.run));
    try {
      await reopenDebt(client, clock, debt, settleIn);
      return undefined;
    } catch (error) {
      if (!isNamespaceEnding(error)) throw error;
      return {
        result: "failed",
        detail: `there is no namespace ${settleIn} to run pods in. Name one with --settle-in.`,
      };
    }
  }

  async #seeSettled({ finding }: Step): Promise<Verdict> {
    const { clock, settleIn = finding.namespace } = this.#options;
    const deadline = clock.now() + PATIENCE_MS;
    for (;;) {
      const owed = (await this.#reader.openEntriesOf(settleIn, finding.uid)).filter(isOwedOutside);
      if (owed.length === 0) return { result: "fixed", detail: `settled in namespace ${settleIn}` };
      const error = owed.find(({ state }) => state === "blocked")?.reason;
      if (error !== undefined || clock.now() >= deadline) {
        const detail = `its record in namespace ${settleIn} still owes ${countByKind(owed)}`;
        return { result: "pending", detail: error === undefined ? detail : `${detail}: ${error}` };
      }
      await pause(clock, POLL_MS);
    }
  }

  /** Undefined if it is gone, whether or not another has its name. */
  async #look({
    kind: kindName,
    namespace,
    name,
    uid,
  }: Finding): Promise<{ object: unknown; subject: Subject } | undefined> {
    const kind = kindNamed(kindName);
    if (!kind) throw new Error(`${kindName} is not a kind that an audit reads`);
    const object = await this.#reader.get(kind, namespace, name);
    const subject = object === undefined ? undefined : readSubject(kind, object);
    return subject?.uid === uid ? { object, subject } : undefined;
  }

  /** Rejects if anything that the rules ask about cannot be read. */
  async #judge(subject: Subject, minAgeMs: number): Promise<Finding | undefined> {
    const { client, clock } = this.#options;
    const around = askingAfresh(new Reader(client, clock), (_, error) => {
      throw error;
    });
    return judge(subject, around, { now: clock.now(), minAgeMs });
  }

  async #delete({ kind, namespace, name, uid, resourceVersion }: Subject): Promise<undefined> {
    const target = await this.#reader.targetOf(kind, namespace, name);
    if (target) await this.#options.client.delete(target, { propagationPolicy: "Background", uid, resourceVersion });
    return undefined;
  }

  /** The version makes the write fail if anyone has changed the list since it was read. */
  async #release(subject: Subject, names: readonly string[]): Promise<void> {
    const { kind, namespace, name, uid, resourceVersion } = subject;
    const finalizers = subject.finalizers.filter((finalizer) => !names.includes(finalizer));
    const target = await this.#reader.targetOf(kind, namespace, name);
    if (target) await this.#options.client.mergePatch(target, { metadata: { uid, resourceVersion, finalizers } });
  }

  #conclude({ rule, kind, namespace, name, uid }: Finding, verdict: Verdict): Outcome {
    const outcome = { rule, kind, namespace, name, uid, ...verdict, savedTo: this.#files.get(uid) };
    this.#options.onOutcome(outcome);
    return outcome;
  }
}

/** What the user agreed to, and the rules still allow. */
function common(planned: readonly string[], action: Action): string[] {
  return planned.filter((name) => action.releases.includes(name));
}

function stillThere({ pod, finalizers }: Subject): Verdict {
  const why = pod?.isLive || finalizers.length === 0 ? "it has not gone yet" : `held by ${finalizers.join(", ")}`;
  return { result: "pending", detail: `deleted, but ${why}` };
}

function failure(error: unknown): Verdict {
  return { result: "failed", detail: messageOf(error) };
}

/** Resolves to the file, once it is on disk. Only its owner can read it, since a pod's spec may hold passwords. */
async function saveObject(folder: string, ref: ObjectRef, object: unknown): Promise<string> {
  const parts = [ref.namespace, ref.kind.toLowerCase(), ref.name.slice(0, MAX_NAME_LENGTH), ref.uid];
  const path = join(folder, `${parts.map(encodeURIComponent).join("_")}.yaml`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(path, toYaml(object), { mode: 0o600, flush: true });
  return path;
}
