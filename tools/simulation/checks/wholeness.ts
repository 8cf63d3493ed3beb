// No success on part of the work: what has succeeded did all that its spec calls for, and what it made is still there.
import { claimNamesOf, type Pod } from "../cluster/objects.ts";
import { type Evidence, mainOf, type RunFacts, templateOf } from "./evidence.ts";
import { type CallView, isFinal, nodeNameOf, type NodeView, type RunView } from "./run-view.ts";

const PROPERTY = "whole work";
/** A generated step that is given the outputs of a loop says how many items that has. */
const JOIN = /: given ([^;]*); : of (\d+) items/;

export function watchWholeness(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  evidence.onCommit((before, after, run) => {
    for (const node of after.nodes.values()) {
      if (node.phase !== "Succeeded" || node.memoizationStatus?.hit) continue;
      const isNews = before.nodes.get(node.name)?.phase !== "Succeeded";
      const [lack] = isNews ? lacksOf(evidence, run, after, node) : [];
      if (lack !== undefined) journal.violation(PROPERTY, `${node.name} has succeeded without ${lack}`);
      const isCollected = node.outputs?.artifacts?.some(({ deleted }) => deleted);
      if (isCollected && after.phase === "Running" && before.phase !== "Running" && !isHistory(node.name, after)) {
        journal.violation(PROPERTY, `the run goes on although the artifacts of ${node.name} are gone`);
      }
    }
  });

  const claimsByPod = new Map<string, string>();
  evidence.onStepStart(({ pod }, { container, script }) => {
    const run = evidence.runOf(pod);
    if (run === undefined || container !== "main") return;
    const report = (problem: string): void =>
      journal.violation(PROPERTY, `${nodeNameOf(pod)} ${problem}`, {
        "started as a retry deleted it": evidence.superseded.has(pod.metadata.uid),
      });
    const [, list, count] = JOIN.exec(script) ?? [];
    if (list !== undefined && !isWholeJoin(evidence, run, list, Number(count))) report(`got ${list} of ${count} items`);

    const kept = evidence
      .podsOf(run.uid)
      .map((record) => record.pod)
      .filter((other) => isKept(nodeNameOf(other), run.view));
    for (const other of kept) {
      const isCollected = cluster.kubelet.bucket.deleted.some((file) => file.pod.metadata.uid === other.metadata.uid);
      if (isCollected && run.deletedBy === undefined)
        report(`started although an artifact of ${nodeNameOf(other)} is gone`);
    }

    const claimUid = claimUidOf(evidence, pod);
    if (claimUid === undefined) return;
    claimsByPod.set(pod.metadata.uid, claimUid);
    for (const other of kept) {
      if ((claimsByPod.get(other.metadata.uid) ?? claimUid) !== claimUid)
        report(`has a new claim, without what ${nodeNameOf(other)} wrote`);
    }
  });
}

function* lacksOf(evidence: Evidence, run: RunFacts, view: RunView, node: NodeView): Iterable<string> {
  const { steps = [], dag, outputs, daemon } = templateOf(run, node) ?? {};
  if (node.type === "Steps") {
    for (const [index, group] of steps.entries()) {
      const name = `${node.name}[${index}]`;
      if (view.nodes.get(name)?.phase !== "Succeeded") yield name;
      for (const call of group) yield* missingFrom(view, name, call);
    }
  } else if (node.type === "DAG") {
    for (const call of dag?.tasks ?? []) yield* missingFrom(view, node.name, call);
  } else if (node.type === "Retry" && !daemon) {
    const attempts = [...view.nodes.values()].filter(({ name }) => name.replace(/\(\d+\)$/, "") === node.name);
    if (!attempts.some((each) => each !== node && each.phase === "Succeeded")) yield "an attempt that did";
  } else if (node.type === "Pod" && !daemon) {
    const { pod } = evidence.podsOf(run.uid).findLast((record) => nodeNameOf(record.pod) === node.name) ?? {};
    const wantsResult = pod?.metadata.annotations?.["wakeless.dev/capture"]?.includes('"result":true');
    if (wantsResult && node.outputs?.result === undefined) yield "its result";
    for (const kind of ["parameters", "artifacts"] as const) {
      if ((node.outputs?.[kind]?.length ?? 0) < (outputs?.[kind]?.length ?? 0)) yield `its output ${kind}`;
    }
  }
}

/** A loop that is skipped, or has no list, has one node for all of it. */
function* missingFrom({ nodes }: RunView, parentName: string, call: CallView): Iterable<string> {
  const name = `${parentName}.${call.name}`;
  const whole = nodes.get(name);
  if (call.items === undefined || whole?.type === "Skipped") {
    if (!isFinal(whole)) yield name;
    return;
  }
  const ended = [...nodes.values()].filter(isFinal);
  for (let index = 0; index < call.items; index++) {
    if (!ended.some((node) => node.name.startsWith(`${name}(${index}:`))) yield `item ${index} of ${name}`;
  }
}

/** Each value is the number of another item's process. Items that are found in a cache share one. */
function isWholeJoin(evidence: Evidence, run: RunFacts, list: string, count: number): boolean {
  const values: string[] = list.match(/\d+/g) ?? [];
  if (values.length !== count) return false;
  const hits = [...run.view.nodes.values()].filter(({ memoizationStatus }) => memoizationStatus?.hit);
  const cached = hits.flatMap(({ outputs }) => [
    outputs?.result,
    ...(outputs?.parameters ?? []).map(({ value }) => value),
  ]);
  const own = values.filter((value) => !cached.includes(value));
  const producers = evidence.podsOf(run.uid).filter((record) => own.includes(String(mainOf(record)?.pid)));
  return producers.length === own.length;
}

export function claimUidOf({ cluster }: Evidence, pod: Pod): string | undefined {
  const [name = ""] = claimNamesOf(pod);
  return cluster.store.get("PersistentVolumeClaim", pod.metadata.namespace, name)?.metadata.uid;
}

export function isKept(name: string, view: RunView): boolean {
  return view.nodes.get(name)?.phase === "Succeeded" && !isHistory(name, view);
}

/** Whether it is part of an attempt that another has followed. */
function isHistory(name: string, { nodes }: RunView): boolean {
  return [...name.matchAll(/\((\d+)\)/g)].some(({ index, 1: attempt }) =>
    nodes.has(`${name.slice(0, index)}(${Number(attempt) + 1})`),
  );
}
