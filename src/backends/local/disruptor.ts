// Picks the attempts that `run --disrupt` evicts.
import type { Pod } from "../../model/children/child.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { allTemplates, callsOf, Site } from "../../model/manifest/rules/sites.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import { heldJob } from "../../model/manifest/workloads/job.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";

/** A step in a node's name, and its item if it is a loop's. An item's label holds no parentheses. */
const STEP_IN_NODE_NAME = /\.([^.([]+)(?:\((\d+):[^)]*\))?/g;
const EXIT_HANDLER_STEP = "onExit";
const JOB_STEP = "pod";
const JOB_INDEX = /^index-(\d+)$/;

export interface Disruption {
  /** A template, the workflow, or a path of steps such as `test.unit(2)`. It covers every pod beneath it. */
  readonly step: string;
  /** How many attempts to disrupt, in all. */
  readonly times: number;
}

export class Disruptor {
  readonly #tallies: (Disruption & { done: number })[];

  constructor(disruptions: readonly Disruption[]) {
    this.#tallies = disruptions.map((disruption) => ({ ...disruption, done: 0 }));
  }

  /** Those that have had fewer disruptions than were asked for. */
  get unfinished(): readonly (Disruption & { readonly done: number })[] {
    return this.#tallies.filter(({ done, times }) => done < times);
  }

  /** Whether to evict this pod. A yes is counted. */
  takes(pod: Pod, run: StoredRun): boolean {
    const tally = this.#tallies.find(({ step, done, times }) => done < times && covers(step, pod, run));
    if (tally) tally.done += 1;
    return tally !== undefined;
  }
}

/** The part of `step` that can match nothing in this workflow, if there is one, and the names that could. */
export function unknownPartOf(
  step: string,
  { metadata, spec }: Workflow,
): { part: string; known: string[] } | undefined {
  const templates = allTemplates(new Site(spec));
  const wholeNames = [...namesOfRun(metadata), ...templates.flatMap(({ value }) => value.name ?? [])];
  if (wholeNames.includes(step)) return undefined;

  const job = heldJob(metadata);
  if (job?.completionMode === "Indexed") {
    const isIndex = Number(JOB_INDEX.exec(step)?.[1]) < (job.completions ?? 0);
    return isIndex ? undefined : { part: step, known: wholeNames };
  }
  const steps = job ? [JOB_STEP] : [...templates.flatMap(callsOf).map(({ value }) => value.name), EXIT_HANDLER_STEP];
  const parts = step.split(".").map((part) => part.replace(/\(\d+\)$/, ""));
  const part = parts.find((candidate) => !steps.includes(candidate));
  return part === undefined ? undefined : { part, known: part === step ? [...steps, ...wholeNames] : steps };
}

function namesOfRun({ name, generateName }: { name?: string; generateName?: string }): string[] {
  return [name, generateName?.replace(/-$/, "")].flatMap((candidate) => candidate || []);
}

function covers(step: string, { metadata: { annotations = {} } }: Pod, run: StoredRun): boolean {
  if (namesOfRun(run.metadata).includes(step)) return true;
  const nodes = run.status?.nodes ?? {};
  for (let node = nodes[annotations[ANNOTATION.nodeId] ?? ""]; node; node = nodes[node.boundaryID ?? ""]) {
    if (node.templateName === step) return true;
  }
  const nodeName = (annotations[ANNOTATION.nodeName] ?? "").slice(run.metadata.name.length);
  const path = Array.from(nodeName.matchAll(STEP_IN_NODE_NAME), ([, name, item]) => [name, `${name}(${item})`]);
  const wanted = step.split(".");
  return path.some((_, start) => wanted.every((part, offset) => path[start + offset]?.includes(part)));
}
