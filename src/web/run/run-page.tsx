// One run: its header and the answer of `why`, one of its views, and the chosen step beside that.
import { type ReactNode, useMemo } from "react";
import { Link, Redirect } from "wouter";
import type { RunName } from "../../model/run/summary.ts";
import type { Place } from "../../server/protocol.ts";
import { referenceTo, splitReference } from "../../util/reference.ts";
import type { RunHeader } from "../../views/details.ts";
import { runPath } from "../data/client.ts";
import { useFolding } from "../data/folding.ts";
import { useAnswer, useStream } from "../data/hooks.ts";
import { addressWith, useQuery } from "../data/query.ts";
import { countsOf, foldUpdates, isLive, lineageOf, type LiveRun, type Tree, treeOf } from "../data/tree.ts";
import { Icon } from "../parts/icon.tsx";
import { Awaiting, Notice, Stale } from "../parts/notice.tsx";
import { StateBadge, Tally } from "../parts/state.tsx";
import { Links, useTitle, Values } from "../parts/text.tsx";
import { Ago, Duration } from "../parts/time.tsx";
import { Actions } from "./actions.tsx";
import { Graph } from "./graph/graph.tsx";
import { Resources } from "./resources.tsx";
import { StepPanel } from "./step/step-panel.tsx";
import { Timeline } from "./timeline.tsx";
import { RunWhy } from "./why.tsx";

const VIEWS = { "": "Graph", timeline: "Timeline", resources: "Resources", details: "Details" };

interface RunPageProps {
  readonly run: RunName;
  readonly view: string | undefined;
  readonly place: Place | undefined;
}

export function RunPage(props: RunPageProps): ReactNode {
  const { name, uid } = splitReference(props.run.name);
  return uid === undefined ? <RunOfName {...props} /> : <FollowedRun {...props} name={name} />;
}

/** A name means the run that has it now. The address becomes that run's own, so that a copy of it stays true. */
function RunOfName({ run, view }: RunPageProps): ReactNode {
  const { value: uid, error } = useAnswer<string | null>(runPath(run, "uid"));
  useTitle(run.name);
  if (uid === undefined) return <Awaiting what={run.name} error={error} />;
  if (uid === null) return <Missing name={run.name} />;
  return <Redirect replace href={addressWith({}, runPath({ ...run, name: referenceTo({ ...run, uid }) }, view))} />;
}

function FollowedRun({ name, ...props }: RunPageProps & { name: string }): ReactNode {
  const { value: live, error } = useStream(runPath(props.run), foldUpdates);
  useTitle(typeof live === "object" ? `${name} (${live.header.state})` : name);
  if (live === undefined) return <Awaiting what={name} error={error} />;
  return live === "gone" ? <Missing name={name} isExact /> : <Run {...props} live={live} error={error} />;
}

function Missing({ name, isExact }: { name: string; isExact?: boolean }): ReactNode {
  return (
    <Notice icon="search" title={`There is no run named ${name}${isExact ? " at this address" : ""}`}>
      <p>It may have been deleted, or have expired.</p>
      <Link href="/">See all runs</Link>
    </Notice>
  );
}

function Run({ run, view = "", place, live, error }: RunPageProps & { live: LiveRun; error?: string }): ReactNode {
  const { header, steps } = live;
  const tree = useMemo(() => treeOf(steps), [steps]);
  const chosenId = useQuery().get("step") ?? undefined;
  const lineage = lineageOf(tree, chosenId);
  const folding = useFolding(lineage);
  const showView = (): ReactNode => {
    if (view === "resources") return <Resources run={run} header={header} />;
    if (view === "details") return <Details header={header} />;
    if (tree.top.length === 0) {
      return <Notice icon="Pending" title={isLive(header.state) ? "No step has started yet" : "No step ran"} />;
    }
    const shared = { tree, folding, chosenId };
    return view === "timeline" ? <Timeline {...shared} header={header} /> : <Graph {...shared} />;
  };
  return (
    <div className="run">
      <Stale error={error} />
      <header className="run-header">
        <Heading header={header} tree={tree} isCluster={place?.context !== undefined} />
        <Actions run={run} header={header} place={place} />
      </header>
      <div className="run-body">
        <div className="run-main">
          <RunWhy run={run} header={header} tree={tree} />
          <nav className="tabs" aria-label="Views of the run">
            {Object.entries(VIEWS).map(([path, label]) => (
              <Link
                key={path}
                href={addressWith({ q: "", state: "" }, runPath(run, path))}
                aria-current={path === view}
              >
                {label}
              </Link>
            ))}
          </nav>
          {showView()}
        </div>
        {lineage.length > 0 && <StepPanel run={run} header={header} tree={tree} lineage={lineage} place={place} />}
      </div>
    </div>
  );
}

function Heading({ header, tree, isCluster }: { header: RunHeader; tree: Tree; isCluster: boolean }): ReactNode {
  const { name, namespace, state, startedAt, finishedAt, isDeleting } = header;
  return (
    <div className="run-heading">
      <div className="run-title">
        <Link href="/" className="muted">
          Runs
        </Link>
        <Icon name="chevron" />
        <h1 className="clip">{name}</h1>
        <span role="status">
          <StateBadge state={state} />
        </span>
        {isDeleting && <StateBadge state="Pending" label="Being deleted" />}
        {header.isBlocked && <StateBadge state="Error" label="Cleanup blocked" />}
      </div>
      <div className="run-facts muted">
        {isCluster && <span>Namespace {namespace}</span>}
        {startedAt !== undefined && (
          <>
            <span>
              Started <Ago time={startedAt} />
            </span>
            <span>
              {isLive(state) ? "Running for" : "Took"} <Duration from={startedAt} to={finishedAt} />
            </span>
          </>
        )}
        <Tally counts={countsOf(tree.top)} />
      </div>
    </div>
  );
}

function Details({ header }: { header: RunHeader }): ReactNode {
  const { name, namespace, uid, message, startedAt, finishedAt } = header;
  const [started, finished] = [startedAt, finishedAt].map((time) => time && new Date(time).toLocaleString());
  const facts = { Name: name, Namespace: namespace, UID: uid, Started: started, Finished: finished, Message: message };
  return (
    <div className="sheet" tabIndex={0}>
      <Values title="Run" values={Object.entries(facts).flatMap(([name, value]) => (value ? { name, value } : []))} />
      <Values title="Parameters" values={header.parameters} />
      <Values title="Outputs" values={header.outputs} />
      <Links links={header.links} />
      <Values title="Conditions" values={header.conditions} />
      <Values title="Labels" values={header.labels} />
    </div>
  );
}
