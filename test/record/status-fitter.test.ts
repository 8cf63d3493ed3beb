import { randomBytes, randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { StatusFitter } from "../../src/backends/kubernetes/record/status-fitter.ts";
import { readWorkflow } from "../../src/backends/kubernetes/record/workflow-object.ts";
import { workflowObject } from "../kubernetes/scripted-api.ts";

const MAX_BYTES = 200_000;
const root = (phase = "Running") => ({ id: "run", name: "run", type: "Steps", phase });
const pod = (id, fields = {}) => ({ id, name: `run[0].${id}`, type: "Pod", phase: "Succeeded", ...fields });
const pods = (count) => Array.from({ length: count }, () => pod(randomUUID()));

function fit(nodes, status = {}) {
  const fitter = new StatusFitter({ minNodes: 200, minBytes: 100_000 });
  const run = workflowObject({ phase: "Running", ...status });
  const { json, lacks } = fitter.fit(run, new Map(nodes.map((node) => [node.id, node])), 0, MAX_BYTES);
  expect(json.length).toBeLessThanOrEqual(MAX_BYTES);
  const stored = JSON.parse(json);
  return { stored, lacks, ...readWorkflow(workflowObject(stored)).run.status };
}

test("many nodes are compressed until the entry template has ended, and plain from then on", () => {
  const nodes = pods(300);
  const during = fit([root(), ...nodes]);
  expect(Object.keys(during.stored).sort()).toEqual(["compressedNodes", "phase"]);
  expect(Object.values(during.nodes)).toEqual([root(), ...nodes]);
  expect(Object.values(fit([root("Failed"), ...nodes]).stored.nodes)).toEqual([root("Failed"), ...nodes]);
});

test("nodes that fit only if they are compressed stay so once the entry template has ended", () => {
  const all = [root("Succeeded"), ...pods(1500)];
  const { nodes, lacks } = fit(all);
  expect(lacks).toBeUndefined();
  expect(Object.values(nodes)).toEqual(all);
});

test("a value that does not fit is left out whole, and the status says so", () => {
  const value = randomBytes(150_000).toString("base64");
  const outputs = {
    result: value,
    parameters: [
      { name: "large", value },
      { name: "small", value: "7" },
    ],
  };
  const {
    nodes,
    lacks,
    conditions,
    outputs: globals,
  } = fit([root(), pod("a", { outputs }), pod("b", { outputs })], { outputs });
  const shown = {
    parameters: [
      { name: "large", description: "left out: it has 200000 characters" },
      { name: "small", value: "7" },
    ],
  };
  expect([nodes.a.outputs, nodes.b.outputs, globals]).toEqual([shown, shown, shown]);
  expect(lacks).toBe("values");
  expect(conditions).toEqual([
    { type: "Abridged", status: "True", message: expect.stringContaining("6 large values") },
  ]);
});

test("too many nodes give a summary, in which those that failed or wait hang from the root", () => {
  const gate = pod("gate", { type: "Suspend", phase: "Running" });
  const failed = pod("failed", { phase: "Failed", children: ["later"] });
  const { nodes, lacks, conditions, progress } = fit([root(), ...pods(6000), failed, gate], { progress: "6000/6002" });
  expect(Object.keys(nodes)).toEqual(["run", "gate", "failed"]);
  expect(nodes.run.children).toEqual(["gate", "failed"]);
  expect(nodes.failed.children).toBeUndefined();
  expect({ lacks, progress }).toEqual({ lacks: "nodes", progress: "6000/6002" });
  expect(conditions[0].message).toContain("all but 3 of 6003 nodes");
});

test("a status with nothing but its templates too large still has its phase", () => {
  const storedTemplates = { large: { script: { source: "x".repeat(MAX_BYTES) } } };
  expect(fit([root()], { storedTemplates })).toMatchObject({ phase: "Running", lacks: "nodes" });
});
