// A scan that finds nothing proves little, unless it does find faults that are put there on purpose.
import { pathOf } from "../testcluster/direct-api.ts";
import { waitFor } from "../testcluster/wait.ts";
import { ledgerVolume, NODE_ANNOTATION, readLedger, recordedContainer, RUN_LABEL } from "./ledger.ts";
import type { PlannedRun } from "./plan.ts";
import type { Stage } from "./stage.ts";
import { CLAIM_SPEC } from "./workloads.ts";

const NAME = "planted";
const START_TIMEOUT_MS = 120_000;

/** Breaks each of the scan's rules, with real objects. No controller may be running, since it would clear them up. */
export async function plantFaults(stage: Stage, plan: readonly PlannedRun[]): Promise<void> {
  const { api, namespace, ledgerFile } = stage;
  const create = (resource: string, object: object): Promise<unknown> =>
    api.create(pathOf(namespace, resource), { metadata: { name: NAME }, ...object });
  const ledger = await readLedger(ledgerFile);
  const countable = plan.filter(({ workload, disturbance }) => workload.starts !== undefined && !disturbance);
  const attempt = ledger.find(({ run }) => countable.some(({ name }) => name === run));
  if (!attempt) throw new Error("No undisturbed run had an attempt, so there is none to repeat.");

  await create("persistentvolumeclaims", { spec: CLAIM_SPEC });
  await create("poddisruptionbudgets", { spec: { minAvailable: 1 } });
  await create("workflows", {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    spec: {},
    status: { phase: "Running", nodes: { [NAME]: { id: NAME, name: NAME, type: "Pod", phase: "Succeeded" } } },
  });
  await create("pods", {
    metadata: {
      name: NAME,
      labels: { [RUN_LABEL]: attempt.run },
      annotations: { [NODE_ANNOTATION]: attempt.node },
      finalizers: ["wakeless.dev/result"],
    },
    spec: { containers: [{ name: "main", ...recordedContainer("sleep 3600") }], volumes: [ledgerVolume(ledgerFile)] },
  });
  const hasRun = async (): Promise<boolean> => (await readLedger(ledgerFile)).length > ledger.length;
  await waitFor("the planted pod to run", hasRun, { timeoutMs: START_TIMEOUT_MS });
}
