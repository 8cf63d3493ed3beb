import { describe, expect, it } from "vitest";
import { applyRequests } from "../../src/engine/edits/requests.ts";
import type { StoredRun } from "../../src/model/run/stored-run.ts";

const NOW = 9000;

const pod = (name: string, state: string, more = {}) => ({ kind: "Pod", name, state, since: 1000, ...more });
const teardown = (name: string, attempt: string, state: string, more = {}) => ({
  kind: "Teardown",
  name,
  attempt,
  state,
  since: 1000,
  ...more,
});
const podNode = (id: string, name: string, phase: string) => ({ id, name, type: "Pod", templateName: "t", phase });

function runWith(phase: string, entries: object[], nodes: { id: string }[] = []) {
  const ledger = Object.fromEntries(entries.map((entry, index) => [`Key/${index}`, entry]));
  const status = { phase, ledger, nodes: Object.fromEntries(nodes.map((node) => [node.id, node])) };
  return { metadata: { name: "r" }, status } as StoredRun;
}

interface Options {
  blockedBy?: number;
  abandonment?: string;
}

function abandon(given: StoredRun, names: string[], { blockedBy, abandonment }: Options = {}) {
  const request = { change: "abandon" as const, names, blockedBy };
  const { run, warnings } = applyRequests(given, [{ id: "1", retries: 0, request }], NOW, abandonment);
  const abandoned = Object.values(run.status.ledger).filter(({ state }) => state === "abandoned");
  return { abandoned, names: abandoned.map(({ name }) => name), refusal: run.status.requests[0].refusal, warnings };
}

describe("a request to abandon", () => {
  const stuck = () =>
    runWith("Failed", [
      pod("r-t-1", "retained", { reason: "podGC is not set" }),
      teardown("network", "r[0].network", "blocked", { waitsFor: "vm", reason: "it comes after vm" }),
      teardown("vm(0:a)(0)", "r[1].make[0].vm(0:a)(0)", "blocked", { reason: "exit code 1" }),
      teardown("vm(1:b)(0)", "r[1].make[0].vm(1:b)(0)", "blocked", { reason: "exit code 2", since: 2000 }),
      pod("r-t-2", "gone"),
    ]);

  it("with no name takes what has failed itself, and leaves the error, the time and an Event", () => {
    const { abandoned, warnings } = abandon(stuck(), []);
    expect(abandoned).toMatchObject([
      { name: "vm(0:a)(0)", since: NOW, reason: "given up by request, after: exit code 1" },
      { name: "vm(1:b)(0)", since: NOW, reason: "given up by request, after: exit code 2" },
    ]);
    expect(warnings).toEqual([
      { reason: "Abandoned", message: "Given up by request: Teardown/vm(0:a)(0), Teardown/vm(1:b)(0)" },
    ]);
  });

  it("does not take what was blocked only after it was sent", () => {
    expect(abandon(stuck(), [], { blockedBy: 1000 }).names).toEqual(["vm(0:a)(0)"]);
  });

  it.each([
    ["network", ["network"]],
    ["r[0].network", ["network"]],
    ["teardown/network", ["network"]],
    ["make.vm(1:b)", ["vm(1:b)(0)"]],
    ["vm", ["vm(0:a)(0)", "vm(1:b)(0)"]],
    ["Pod/r-t-1", ["r-t-1"]],
  ])("takes %s to mean %j", (name, names) => {
    expect(abandon(stuck(), [name]).names).toEqual(names);
  });

  it.each(["work", "Pod/r-t-2", "Pod/network"])("changes nothing if %s is among the names", (name) => {
    const { names, refusal } = abandon(stuck(), ["network", name]);
    expect(names).toEqual([]);
    expect(refusal).toContain(`is named "${name}". These are open: Teardown/network (blocked), `);
  });

  it("is refused if nothing is blocked", () => {
    expect(abandon(runWith("Succeeded", [pod("r-t-1", "retained")]), []).refusal).toBe(
      "nothing is blocked. These are open: Pod/r-t-1 (retained)",
    );
  });

  it("leaves a run that is going the pods that it uses", () => {
    const nodes = [podNode("r-1", "r.busy", "Running"), podNode("r-2", "r.done", "Failed")];
    const run = runWith("Running", [pod("r-t-1", "blocked"), pod("r-t-2", "blocked"), pod("r-t-3", "owed")], nodes);
    expect(abandon(run, ["busy"]).refusal).toContain("still using Pod/r-t-1");
    expect(abandon(run, ["Pod/r-t-3"]).refusal).toContain("still using Pod/r-t-3");
    expect(abandon(run, ["done"]).names).toEqual(["r-t-2"]);
  });

  it("leaves a teardown the pod of its try", () => {
    const tried = { index: 0, nodes: { "r-9": podNode("r-9", "r@vm", "Running") } };
    const run = runWith("Failed", [teardown("vm", "r.vm", "owed", { run: tried }), pod("r-t-9", "owed")]);
    expect(abandon(run, ["r-t-9"]).refusal).toContain("still using Pod/r-t-9");
  });

  it("is applied to a run that refuses all other requests", () => {
    expect(abandon(stuck(), ["network"], { abandonment: "it is too large" }).names).toEqual(["network"]);
  });
});
