// Drives the engine alone through a chain of the given length, with pods that succeed at once and no store.
import { z } from "zod";
import { Engine } from "../../../src/engine/engine.ts";
import { ChildCache } from "../../../src/engine/state/child-cache.ts";
import { keyOf, type Pod, podSchema } from "../../../src/model/children/child.ts";
import type { Action } from "../../../src/model/effects.ts";
import { DEFAULT_SETTINGS } from "../../../src/model/run/settings.ts";
import type { StoredRun } from "../../../src/model/run/stored-run.ts";
import { Samples } from "../samples.ts";
import { chain } from "../workloads.ts";

const WARM_UP_LENGTH = 3000;
const TIME = "2030-01-01T00:00:00Z";
const SUCCEEDED: Pod["status"] = {
  phase: "Succeeded",
  containerStatuses: [{ name: "main", state: { terminated: { exitCode: 0, finishedAt: TIME } } }],
};

let version = 0;

function podAfter(action: Action): Pod {
  const resourceVersion = String(++version);
  switch (action.type) {
    case "create": {
      const identity = { uid: `uid-${version}`, resourceVersion, creationTimestamp: TIME };
      return podSchema.parse({ ...action.manifest, metadata: { ...action.manifest.metadata, ...identity } });
    }
    case "ungate":
      return { ...action.child, metadata: { ...action.child.metadata, resourceVersion }, spec: {}, status: SUCCEEDED };
    case "release":
      return { ...action.child, metadata: { ...action.child.metadata, resourceVersion, finalizers: [] } };
    default:
      throw new Error(`a plain step should not need "${action.type}"`);
  }
}

/** Returns the CPU time, in milliseconds, from the unchecked spec to a run settled. */
function drive(length: number): number {
  const metadata = { name: "chain", namespace: "bench", uid: "run", resourceVersion: "0", creationTimestamp: TIME };
  const run: StoredRun = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata, spec: chain(length) };
  const now = Date.parse(TIME);
  const cache = new ChildCache();
  const before = process.cpuUsage();
  const engine = new Engine({ run, cache, settings: DEFAULT_SETTINGS, now, random: Math.random });
  for (let pass = engine.advance(now); !pass.isSettled; pass = engine.advance(now)) {
    if (pass.effects.length === 0) throw new Error(`the run is stuck: ${run.status?.message}`);
    engine.record.takeChangedKeys();
    for (const [subject, effect] of pass.effects) {
      if (effect?.action.type === "read") {
        engine.replied(subject, effect.action, { answer: undefined });
        engine.attempted(subject, undefined, undefined);
      } else if (effect) {
        const pod = podAfter(effect.action);
        cache.put(pod);
        engine.attempted(subject, keyOf(pod), undefined);
      }
    }
  }
  const { user, system } = process.cpuUsage(before);
  z.object({ phase: z.literal("Succeeded"), progress: z.literal(`${length}/${length}`) }).parse(run.status);
  return (user + system) / 1000;
}

const length = z.coerce.number().int().positive().parse(process.argv[2]);
drive(WARM_UP_LENGTH);
const samples = new Samples();
samples.add(`cpu ${length}`, drive(length));
console.log(JSON.stringify(samples));
