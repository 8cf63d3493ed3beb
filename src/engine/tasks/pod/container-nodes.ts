// The nodes that show the members of a container set. They follow the pod, and nothing is decided from them.
import type { ContainerStatus, Pod } from "../../../model/children/child.ts";
import { type ContainerOrder, containerOrderOf, DEPENDENCY_FAILED_EXIT_CODE } from "../../../model/children/order.ts";
import { isBeingEnded, strandedMembers } from "../../../model/children/pod-facts.ts";
import { withoutSecretProgram } from "../../../model/children/secret-programs.ts";
import { withStartError } from "../../../model/children/wrappers.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import { shorten } from "../../../model/limits.ts";
import { hasEnded, isFinal, type NodeStatus } from "../../../model/run/stored-run.ts";
import { evidenceOf } from "../../../model/run/verdict.ts";
import { plausibleEnd, timeOf } from "../../../model/time.ts";
import type { Invocation } from "../../context/frame.ts";
import type { Ending, Lineage, NodeTable } from "../../state/node-table.ts";
import { describeExit, withoutInventedExits } from "../../verdict/end.ts";

export class ContainerNodes {
  readonly #invocation: Invocation;
  readonly #nodes: NodeTable;
  readonly #pod: Lineage;

  constructor(invocation: Invocation, podNode: NodeStatus) {
    this.#invocation = invocation;
    this.#nodes = invocation.frame.run.nodes;
    this.#pod = { node: podNode, outer: invocation.place.within };
  }

  follow(pod: Pod): void {
    const order = containerOrderOf(pod);
    if (!order) return;
    if (!this.#pod.node.outboundNodes) this.#create(order);
    // An exit code may then only be the answer to SIGTERM.
    if (isBeingEnded(pod)) return;
    const { now } = this.#invocation.frame.run.workQueue;
    const stranded = strandedMembers(pod);
    const statuses = new Map(withoutInventedExits(pod).status.containerStatuses?.map((one) => [one.name, one]));
    for (const [name, dependencies] of Object.entries(order.after)) {
      const node = this.#named(name);
      if (!node || hasEnded(node)) continue;
      const status = statuses.get(name);
      const culprit = stranded.get(name);
      const ending: Ending | undefined =
        culprit === undefined
          ? status && endingOf(pod, status)
          : { phase: "Error", message: `${name}: not started, because ${culprit} failed` };
      const reportedAt = timeOf(statuses.get(culprit ?? name)?.state?.terminated?.finishedAt);
      const isReleased = dependencies.every((other) => statuses.get(other)?.state?.terminated?.exitCode === 0);
      if (ending) this.#nodes.end(node, this.#pod, ending, plausibleEnd(reportedAt, node.startedAt, now));
      else if (status?.state?.running && isReleased) this.#nodes.update(node, { phase: "Running" });
    }
  }

  /** Those that have no end of their own share the pod's. */
  close(): void {
    const { node: podNode } = this.#pod;
    if (!isFinal(podNode.phase)) return;
    const reached = new Set([podNode]);
    for (const node of reached) {
      this.#nodes.end(node, this.#pod, { phase: podNode.phase, message: evidenceOf(podNode) || undefined });
      for (const next of this.#nodes.withIds(node.children)) if (next.boundaryID === podNode.id) reached.add(next);
    }
  }

  #named(container: string): NodeStatus | undefined {
    return this.#nodes.named(`${this.#pod.node.name}.${container}`);
  }

  #create({ after }: ContainerOrder): void {
    const { node: podNode } = this.#pod;
    const { templateName, templateRef, templateScope } = podNode;
    const members = Object.entries(after).map(([name, dependencies]) => {
      const place = {
        name: `${podNode.name}.${name}`,
        displayName: name,
        boundaryID: podNode.id,
        within: this.#pod,
        predecessors: (): NodeStatus[] => [],
      };
      const fields = { type: "Container", phase: "Pending", templateName, templateRef, templateScope } as const;
      return { node: this.#nodes.ensure(place, fields), dependencies };
    });
    // Linked afterwards, since a container may come before its dependencies.
    for (const { node, dependencies } of members) {
      const predecessors =
        dependencies.length > 0 ? dependencies.flatMap((name) => this.#named(name) ?? []) : [podNode];
      for (const predecessor of predecessors) {
        this.#nodes.update(predecessor, { children: [...new Set([...(predecessor.children ?? []), node.id])] });
      }
    }
    const awaited = new Set(Object.values(after).flat());
    const last = members.filter(({ node }) => !awaited.has(node.displayName ?? ""));
    this.#nodes.update(podNode, { outboundNodes: last.map(({ node }) => node.id) });
  }
}

function endingOf(pod: Pod, { name, state }: ContainerStatus): Ending | undefined {
  const end = state?.terminated;
  if (!end) return undefined;
  if (end.exitCode === 0 && end.reason !== "OOMKilled") return { phase: "Succeeded" };
  // The message of a wrapped main is the wrapper's report. The pod's node has the step's own.
  const shown =
    name === MAIN_CONTAINER
      ? { ...end, message: undefined }
      : withoutSecretProgram(pod, name, withStartError(pod, name, end));
  const message = shorten(describeExit(name, shown));
  return { phase: end.exitCode === DEPENDENCY_FAILED_EXIT_CODE ? "Error" : "Failed", message };
}
