// Which edits of a Workflow's status are requests.
import { expect, test } from "vitest";
import { requestsIn } from "../../src/engine/edits/argo-edits.ts";
import { applyRequests } from "../../src/engine/edits/requests.ts";
import { toArgoRun } from "../../src/model/record/argo-status.ts";
import { retryAsArgo } from "../../tools/simulation/argo-retry.ts";
import { nodesOf, shell, workflow } from "../support/workflows.ts";
import { at, during, ended } from "../views/runs.ts";

const gate = { name: "gate", suspend: {}, outputs: { parameters: [{ name: "answer", valueFrom: { supplied: {} } }] } };
const main = (last) => ({ name: "main", steps: [[{ name: "a", template: "work" }], [{ name: "b", template: last }]] });
const work = shell("work", "true");
const waiting = during(5, workflow([main("gate"), work, gate]));
const failed = ended(workflow([main("work"), work]), { behave: (step) => (step === "[1].b" ? { exitCode: 1 } : {}) });
const step = (run, name) => nodesOf(run).find(({ displayName }) => displayName === name);

function after(run, edit) {
  const shown = structuredClone(toArgoRun(run));
  const requests = requestsIn((edit(shown) ?? shown).status ?? {}, run.status, false);
  return { requests, ...applyRequests(run, requests, at(9)) };
}

test.each([
  ["a wiped status", (run) => void (run.status = undefined)],
  ["a status with no phase", (run) => void (run.status.phase = "")],
  ["dropped nodes", (run) => void (run.status.nodes = {})],
  ["a pod's phase", (run) => void (step(run, "a").phase = "Failed")],
  [
    "the answer to an earlier wait",
    (run) => void Object.assign(step(run, "b"), { phase: "Succeeded", startedAt: "2020-01-01T00:00:00Z" }),
  ],
])("%s asks for nothing", (_, edit) => {
  for (const run of [waiting, failed]) expect(after(run, edit).requests).toEqual([]);
});

test("an output that is set is recorded, and its step waits on", () => {
  const { run } = after(
    waiting,
    (shown) => void (step(shown, "b").outputs.parameters = [{ name: "answer", value: "yes" }]),
  );
  expect(step(run, "b")).toMatchObject({
    phase: "Running",
    outputs: { parameters: [{ name: "answer", value: "yes" }] },
  });
});

test("a step that is failed by hand has no verdict, whatever the edit claims", () => {
  const claims = {
    phase: "Failed",
    message: "no [fault: System, reason: X]",
    verdict: { fault: "System", reason: "X" },
  };
  const { run } = after(waiting, (shown) => void Object.assign(step(shown, "b"), claims));
  expect(step(run, "b")).toMatchObject({ phase: "Failed", message: claims.message });
  expect(step(run, "b").verdict).toBeUndefined();
});

test("a retry takes back what Argo took out, once however often it is read", () => {
  const { run, requests } = after(failed, (shown) => retryAsArgo(shown, "2030-01-01T00:00:09Z"));
  expect(run.status).toMatchObject({ phase: "", retries: 1 });
  expect([step(run, "a")?.phase, step(run, "b")]).toEqual(["Succeeded", undefined]);
  expect(applyRequests(run, requests, at(10))).toEqual({ run, warnings: [] });
});

test("a request for a run that has since been retried is refused, and says so", () => {
  const request = (id) => ({ id, retries: 0, request: { change: "retry" } });
  const { run, warnings } = applyRequests(failed, [request("first"), request("second")], at(9));
  expect(run.status.retries).toBe(1);
  expect(run.status.requests.map(({ refusal }) => refusal)).toEqual([
    undefined,
    "it has been retried since that was asked",
  ]);
  expect(warnings).toHaveLength(1);
});
