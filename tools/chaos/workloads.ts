// The kinds of workflow that make nothing outside the cluster, each with what it must come to if it is left alone.
import { recordedContainer } from "./world.ts";

export interface Workload {
  readonly name: string;
  /** The entrypoint is `main`. */
  readonly spec: object;
  readonly outcome: "Succeeded" | "Failed" | "Error" | "deleted";
  /** How many attempts run their command. Undefined where that is up to timing. */
  readonly starts: number | undefined;
  /** The step whose teardown never succeeds, and the path of what it makes. */
  readonly stuck?: { readonly step: string; readonly path: string };
  /** What is done to it once it is at rest. */
  readonly sequel?: "delete" | "abandon";
}

export const CLAIM_SPEC = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };

const CLAIM = { volumeClaimTemplates: [{ metadata: { name: "work" }, spec: CLAIM_SPEC }] };
export const CLAIM_ALWAYS_REMOVED = { ...CLAIM, volumeClaimGC: { strategy: "OnWorkflowCompletion" } };
export const WORK = [{ name: "work", mountPath: "/work" }];

function step(name: string, script: string, mounts?: readonly object[]): object {
  return { name, container: recordedContainer(script, mounts) };
}

function sequence(...templates: string[]): object {
  return { name: "main", steps: templates.map((template) => [{ name: template, template }]) };
}

function task(name: string, depends?: string): object {
  return { name, template: "work", depends };
}

export const WORKLOADS: readonly Workload[] = [
  { name: "single", outcome: "Succeeded", starts: 1, spec: { templates: [step("main", "sleep 5")] } },
  {
    name: "claim",
    outcome: "Succeeded",
    starts: 3,
    spec: {
      ...CLAIM,
      onExit: "handler",
      templates: [
        sequence("write", "read"),
        step("write", "sleep 2; echo once >> /work/file", WORK),
        step("read", "cat /work/file | wc -l | grep -x 1", WORK),
        step("handler", "rm -f /work/file", WORK),
      ],
    },
  },
  {
    name: "diamond",
    outcome: "Succeeded",
    starts: 4,
    spec: {
      podDisruptionBudget: { minAvailable: 1 },
      templates: [
        { name: "main", dag: { tasks: [task("a"), task("b", "a"), task("c", "a"), task("d", "b && c")] } },
        step("work", "sleep 1"),
      ],
    },
  },
  {
    name: "fan-out",
    outcome: "Succeeded",
    starts: 4,
    spec: {
      parallelism: 2,
      templates: [
        {
          name: "main",
          steps: [
            [{ name: "list", template: "list" }],
            [{ name: "work", template: "work", withParam: "{{steps.list.outputs.result}}" }],
          ],
        },
        step("list", "echo '[1, 2, 3]'"),
        step("work", "sleep 2"),
      ],
    },
  },
  {
    name: "flaky",
    outcome: "Succeeded",
    starts: 3,
    spec: { templates: [{ ...step("main", "test {{retries}} = 2"), retryStrategy: { limit: 4 } }] },
  },
  {
    name: "failing",
    outcome: "Failed",
    starts: 2,
    spec: { ...CLAIM, onExit: "handler", templates: [step("main", "sleep 3; false", WORK), step("handler", "true")] },
  },
  {
    name: "unpullable",
    outcome: "Failed",
    starts: 0,
    spec: {
      ...CLAIM_ALWAYS_REMOVED,
      startGracePeriod: "3s",
      templates: [
        {
          name: "main",
          container: { ...recordedContainer("true", WORK), image: "missing:1" },
          retryStrategy: { limit: 1 },
        },
      ],
    },
  },
  {
    name: "broken-handler",
    outcome: "Error",
    starts: 1,
    spec: {
      ...CLAIM_ALWAYS_REMOVED,
      onExit: "handler",
      templates: [step("main", "sleep 3", WORK), step("handler", "true", [{ name: "absent", mountPath: "/absent" }])],
    },
  },
  {
    name: "deadline",
    outcome: "Failed",
    starts: undefined,
    spec: { ...CLAIM_ALWAYS_REMOVED, activeDeadlineSeconds: 20, templates: [step("main", "sleep 3600", WORK)] },
  },
  {
    name: "expiring",
    outcome: "deleted",
    starts: 1,
    spec: { ...CLAIM, ttlStrategy: { secondsAfterSuccess: 5 }, templates: [step("main", "sleep 2", WORK)] },
  },
];
