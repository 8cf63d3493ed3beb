// The chosen step: its attempts, and for one of them the verdict, the log and the values.
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { RunName } from "../../../model/run/summary.ts";
import type { Place } from "../../../server/protocol.ts";
import { listSome } from "../../../util/words.ts";
import type { RunHeader, StepDetail } from "../../../views/details.ts";
import { printable } from "../../../views/printable.ts";
import type { Step } from "../../../views/tree/gathering.ts";
import type { Explanation } from "../../../views/why/parts.ts";
import { runPath } from "../../data/client.ts";
import { useAnswer } from "../../data/hooks.ts";
import { addressWith, choosing, replaceQuery, useQuery } from "../../data/query.ts";
import { type Branch, isLive, isSingle, type Tree } from "../../data/tree.ts";
import { IconButton } from "../../parts/icon.tsx";
import { useShortcut } from "../../parts/keys.ts";
import { Awaiting, Notice } from "../../parts/notice.tsx";
import { StateBadge, StateMark, Tally } from "../../parts/state.tsx";
import { Links, Values } from "../../parts/text.tsx";
import { Duration } from "../../parts/time.tsx";
import { Actions } from "../actions.tsx";
import { Reasons, RECHECK_MS } from "../why.tsx";
import { Logs } from "./logs.tsx";

const TABS = { logs: "Logs", why: "Why", values: "Inputs and outputs", details: "Details" };
const FAULTS = { User: "the step's own", System: "the system's", Unknown: "unknown" };
const STOPPERS = { request: "Stopped by request", run: "Stopped by the run" };

interface PanelProps {
  readonly run: RunName;
  readonly header: RunHeader;
  readonly place: Place | undefined;
  readonly tree: Tree;
  readonly lineage: readonly Branch[];
}

export function StepPanel({ tree, lineage, ...props }: PanelProps): ReactNode {
  const isWide = useQuery().has("wide");
  const close = (): void => replaceQuery({ ...choosing(undefined), tab: undefined, wide: undefined });
  useShortcut("Escape", close);

  // One attempt is shown as its step is, with that attempt chosen.
  const [parent, own] = [lineage.at(-2), lineage.at(-1)];
  const branch = parent?.step.kind === "attempts" && isSingle(parent) ? parent : own;
  if (!branch || !own) return undefined;
  const attempts = branch.step.kind === "attempts" && isSingle(branch) ? branch.members : [];
  const { step } = branch === own ? (attempts.at(-1) ?? own) : own;
  const path = lineage.slice(0, lineage.indexOf(branch)).map((each) => each.step.name);
  const waitsFor = listSome(step.after, (id) => tree.byId.get(id)?.step.name ?? id, ", ");
  return (
    <aside className="panel" data-wide={isWide} aria-label="Step">
      <header>
        <div className="panel-title">
          {path.length > 0 && <span className="muted small clip">{printable(path.join(" › "))}</span>}
          <h2>{printable(branch.step.name)}</h2>
        </div>
        <IconButton
          icon="widen"
          label={isWide ? "Narrow" : "Widen"}
          onClick={() => replaceQuery({ wide: isWide ? "" : "1" })}
        />
        <IconButton icon="close" label="Close (Esc)" onClick={close} />
      </header>
      <div className="panel-facts">
        <StateBadge state={branch.step.state} />
        <span className="muted">
          <Duration from={branch.step.startedAt} to={branch.step.finishedAt} />
        </span>
        {!isSingle(branch) && <Tally counts={branch.counts} />}
      </div>
      {attempts.length > 1 && (
        <nav className="choice attempts" aria-label="Attempts">
          {attempts.map(({ step: { id, state } }, index) => (
            <Link key={id} href={addressWith({ step: id })} aria-current={id === step.id}>
              <StateMark state={state} /> Attempt {index + 1}
            </Link>
          ))}
        </nav>
      )}
      {step.isNode ? (
        <Attempt key={step.id} {...props} step={step} />
      ) : own.members.length === 0 ? (
        <Notice icon="Unstarted" title={isLive(props.header.state) ? "It has not started" : "It never started"}>
          {waitsFor && <p>It comes after {printable(waitsFor)}.</p>}
        </Notice>
      ) : (
        <Notice icon="box" title="A group of steps">
          <p>Choose one of them to see its log and values.</p>
        </Notice>
      )}
    </aside>
  );
}

function Attempt({ step, ...props }: Omit<PanelProps, "tree" | "lineage"> & { step: Step }): ReactNode {
  const { run } = props;
  const query = useQuery();
  const everyMs = isLive(step.state) ? RECHECK_MS : undefined;
  const version = [step.state, step.startedAt, step.note];
  const { value: detail, error } = useAnswer<StepDetail>(runPath(run, "step", { step: step.id }), version, everyMs);
  const tabs = Object.entries(TABS).filter(([name]) => name !== "logs" || detail?.hasLogs);
  const usualTab = detail?.hasLogs && step.state !== "Pending" ? "logs" : "why";
  const tab = tabs.find(([name]) => name === query.get("tab"))?.[0] ?? usualTab;
  const whyPath = detail && tab === "why" ? runPath(run, "why", { step: step.id }) : undefined;
  const why = useAnswer<Explanation>(whyPath, version, everyMs);
  if (!detail) return <Awaiting what="the step" error={error} />;

  return (
    <>
      <Outcome step={step} detail={detail} />
      {detail.waiting && <Actions {...props} suspended={detail.waiting} />}
      <nav className="tabs" aria-label="Views of the step">
        {tabs.map(([name, label]) => (
          <Link key={name} href={addressWith({ tab: name })} aria-current={name === tab}>
            {label}
          </Link>
        ))}
      </nav>
      {tab === "logs" ? (
        <Logs run={run} step={step} containers={detail.containers} />
      ) : (
        <div className="sheet" tabIndex={0}>
          {tab === "why" &&
            (why.value ? <Reasons explanation={why.value} /> : <Awaiting what="the reasons" error={why.error} />)}
          {tab === "values" && <InputsAndOutputs detail={detail} />}
          {tab === "details" && <Links links={detail.links} />}
          {tab === "details" && <Values title="Node" values={detail.facts} />}
        </div>
      )}
    </>
  );
}

function marksOf({ verdict, stoppedBy }: StepDetail): (string | false | undefined)[] | undefined {
  // A step that was stopped has not failed, so there is no fault to give.
  if (stoppedBy) return [STOPPERS[stoppedBy]];
  return (
    verdict && [
      `Fault: ${FAULTS[verdict.fault]}`,
      `Reason: ${verdict.reason}`,
      verdict.rule && `Rule: ${verdict.rule}`,
      verdict.permanent && "Permanent",
      verdict.neverBegan && "Never began",
      verdict.cleanupOnFailure && "Written off",
    ]
  );
}

function Outcome({ step, detail }: { step: Step; detail: StepDetail }): ReactNode {
  const { message } = detail;
  const marks = marksOf(detail);
  if (!message && !marks) return undefined;
  return (
    <section className="outcome" data-state={step.state} aria-label="Verdict">
      <p>{printable(message)}</p>
      {marks && <ul>{marks.map((text) => text && <li key={text}>{text}</li>)}</ul>}
    </section>
  );
}

function InputsAndOutputs({ detail: { inputs, outputs } }: { detail: StepDetail }): ReactNode {
  if (inputs.length + outputs.length === 0) return <Notice icon="box" title="It has no inputs or outputs" />;
  return (
    <>
      <Values title="Inputs" values={inputs} />
      <Values title="Outputs" values={outputs} />
    </>
  );
}
