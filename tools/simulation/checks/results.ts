// What a run says of each attempt is what the kubelet saw, and is stored before the pod is let go.
import type { PodRecord, Process } from "../cluster/kubelet/ledger.ts";
import { isPod } from "../cluster/objects.ts";
import { isController } from "../controller-process.ts";
import { doubtsAbout, type Evidence, mainOf, ownEndOf, releases, type RunFacts, templateOf } from "./evidence.ts";
import type { Excuses } from "./exemptions.ts";
import { isFinal, isTeardownPod, nodeNameOf, type NodeView } from "./run-view.ts";

/** A generated step names what it was given as `: given VALUE`, and each value is the number of an earlier process. */
const GIVEN = /: given ([^;]*)/;
const SURE_OUTPUT_BYTES = 500;

export function watchResults(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  cluster.store.subscribe((change) => {
    const { object: pod, actor } = change;
    if (!isPod(pod) || isTeardownPod(pod) || !isController(actor) || !releases(change)) return;
    const run = evidence.runOf(pod);
    // A run that is deleted stores nothing more, and a retry removes the node of a pod that it replaces.
    if (run === undefined || run.deletedBy !== undefined || evidence.superseded.has(pod.metadata.uid)) return;
    if (cluster.ledger.recordOf(pod).processes.length > 0 && !isFinal(run.view.nodes.get(nodeNameOf(pod)))) {
      journal.violation("no result lost", `the pod of ${nodeNameOf(pod)} was released before its result was stored`);
    }
  });

  cluster.ledger.onStart(({ pod }, { script }) => {
    const run = evidence.runOf(pod);
    const given = GIVEN.exec(script)?.[1];
    if (run === undefined || given === undefined) return;
    const succeeded = successesOf(evidence, run);
    if (!(given.match(/\d+/g) ?? [given]).every((value) => succeeded.includes(value))) {
      journal.violation("no result lost", `${nodeNameOf(pod)} was given "${given}", which no step produced`);
    }
  });
}

/** The numbers of the processes that exited with 0, in this run or in one whose cache it shares. */
function successesOf({ cluster }: Evidence, run: RunFacts): string[] {
  return cluster.ledger.records().flatMap((record) => {
    const main = mainOf(record);
    return main?.ended?.exit.code === 0 && nodeNameOf(record.pod).startsWith(run.name) ? [String(main.pid)] : [];
  });
}

export function checkResults(evidence: Evidence, run: RunFacts): void {
  const records = evidence.podsOf(run.uid);
  for (const node of run.view.nodes.values()) {
    if (node.type !== "Pod" || !isFinal(node)) continue;
    if (node.message.includes("reason: StatusLost")) {
      evidence.journal.violation("no result lost", `${node.name} is taken for a step whose record was lost`);
    }
    // A daemon succeeds by being stopped.
    if (templateOf(run, node)?.daemon && node.phase === "Succeeded") continue;
    const record = records.find(({ pod, processes }) => nodeNameOf(pod) === node.name && processes.length > 0);
    if (node.memoizationStatus?.hit) {
      const { result } = node.outputs ?? {};
      const isTrue = !record && (result === undefined || successesOf(evidence, run).includes(result));
      if (!isTrue)
        evidence.journal.violation("no result lost", `${node.name} is a false hit, with the result ${result}`);
      continue;
    }
    const report = (problem: string | undefined, excuses?: Excuses): void => {
      if (problem === undefined) return;
      evidence.journal.violation(
        "no result lost",
        `${node.name} ${problem}, but is ${node.phase} "${node.message}"`,
        excuses,
      );
    };
    report(unfoundedSuccess(node, record));
    const end = record && ownEndOf(record);
    if (record && end) report(differenceFrom(node, end, record), excusesFor(node, end, record, run));
  }
}

/** They excuse a result that is lost, and never a success with the wrong outputs. */
function excusesFor(node: NodeView, { ended }: Required<Process>, record: PodRecord, run: RunFacts): Excuses {
  if (node.phase === "Succeeded") return {};
  const { disturbances } = record;
  const isLarge = [ended.exit.stdout, ...ended.exit.files.values()].join("").length > SURE_OUTPUT_BYTES;
  return {
    "open when its run broke": run.cutOff.has(node.name),
    ...doubtsAbout(record, run),
    "large output of a deleted pod":
      isLarge && node.phase === "Error" && disturbances.some(({ actor }) => !isController(actor)),
  };
}

function differenceFrom(
  node: NodeView,
  { container, ended }: Required<Process>,
  record: PodRecord,
): string | undefined {
  const { code, stdout, files } = ended.exit;
  if (node.phase !== (code === 0 ? "Succeeded" : "Failed")) return `exited with ${code}`;
  if (container !== "main") return undefined;
  if (node.outputs?.exitCode !== String(code)) return `exited with ${code} and stores ${node.outputs?.exitCode}`;
  if (code !== 0) return undefined;
  const wantsResult = record.pod.metadata.annotations?.["wakeless.dev/capture"]?.includes('"result":true') ?? false;
  const produced = [...(wantsResult ? [stdout] : []), ...files.values()].map((text) => text.replace(/\n$/, ""));
  const { result, parameters = [] } = node.outputs;
  const stored = [...(result === undefined ? [] : [result]), ...parameters.map(({ value }) => value)];
  return stored.join() === produced.join() ? undefined : `produced [${produced.join()}] and stores [${stored.join()}]`;
}

function unfoundedSuccess(node: NodeView, record: PodRecord | undefined): string | undefined {
  if (node.phase !== "Succeeded") return undefined;
  const ended = record && mainOf(record)?.ended;
  if (ended?.exit.code !== 0) return "never exited with 0";
  return ended.signalled ? "was cut short by SIGTERM" : undefined;
}
