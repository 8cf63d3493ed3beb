// The pods that the examples with a podSpecPatch produce.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { type Behaviour, play } from "./stage.ts";

const OOM = { exitCode: 137, reason: "OOMKilled" };
const EVICTED = { evicted: true };
const FAILS = { exitCode: 1 };

/** Attempts behave in turn as listed, and succeed after that. */
function playExample(file: string, behaviours: Behaviour[]) {
  const behave = (step: string) => behaviours[Number(step.slice(1, -1))];
  const { run, starts } = play(parse(readFileSync(`examples/${file}`, "utf8")), { behave });
  return { phase: run.status?.phase, specs: starts.map(({ manifest }) => manifest.spec) };
}

test.each([
  ["doubles after each kill", [OOM, OOM], ["64Mi", "128Mi", "256Mi"], "Succeeded"],
  ["stays after a disruption", [EVICTED, { rejected: true }], ["64Mi", "64Mi", "64Mi"], "Succeeded"],
  ["stays raised after a kill and a disruption", [OOM, EVICTED, OOM], ["64Mi", "128Mi", "128Mi", "256Mi"], "Succeeded"],
  ["stays after a disruption that ends in SIGKILL", [{ ...EVICTED, exitCode: 137 }], ["64Mi", "64Mi"], "Succeeded"],
  ["is not tried as a cure for another failure", [FAILS], ["64Mi"], "Failed"],
  ["has a ceiling", [OOM, OOM, OOM, OOM], ["64Mi", "128Mi", "256Mi", "512Mi"], "Failed"],
])("more-memory-after-oom: memory %s", (_, behaviours, limits, ending) => {
  const { phase, specs } = playExample("more-memory-after-oom.yaml", behaviours);
  expect([specs.map(({ containers }) => containers[0]?.resources?.limits?.memory), phase]).toEqual([limits, ending]);
});

test.each([
  ["moves after two disruptions", [EVICTED, EVICTED], ["spot", "spot", "on-demand"]],
  ["does not count its own failure", [FAILS, EVICTED], ["spot", "spot", "spot"]],
  ["does not move back", [EVICTED, EVICTED, FAILS], ["spot", "spot", "on-demand", "on-demand"]],
])("spot-then-regular: the step %s", (_, behaviours, capacities) => {
  const { phase, specs } = playExample("spot-then-regular.yaml", behaviours);
  expect(specs.map(({ nodeSelector }) => nodeSelector?.["karpenter.sh/capacity-type"])).toEqual(capacities);
  expect(phase).toBe("Succeeded");
});
