// What must hold of the runs of tools/fixtures/artifacts.yaml that an earlier release stored, wherever they are.
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import type { StoredRun } from "../../src/model/run/stored-run.ts";
import type { Caller } from "../../src/service/run-service.ts";
import { waitFor } from "../support/cli.ts";
import { nodeNamed, nodesOf, parameters } from "../support/workflows.ts";
import { openService, untilFinished } from "./contract.ts";

export interface Restored {
  readonly caller: Caller;
  /** As the release showed it. */
  stored(name: string): StoredRun;
  /** Resolves to what a command prints, and fails unless it succeeds. */
  cli(...args: string[]): Promise<string>;
  /** The key of each artifact that is in the store. */
  keys(): Promise<string[]>;
}

export function expectFinished(run: StoredRun, before: StoredRun, keptSteps: readonly string[]) {
  expect(run.status.phase, run.status.message).toBe("Succeeded");
  expect(nodeNamed(run, "read").outputs).toMatchObject(parameters({ words: "packed drafted" }));
  for (const step of keptSteps) {
    const [now, then] = [run, before].map((each) => nodeNamed(each, step));
    expect(Date.parse(now.startedAt), step).toBe(Date.parse(then.startedAt));
  }
}

export async function expectCollected(restored: Restored, name: string) {
  const keysOfRun = async () => (await restored.keys()).filter((key) => key.includes(name));
  expect((await keysOfRun()).length).toBeGreaterThan(1);
  await restored.cli("delete", name);
  await waitFor("the artifacts to go", async () => (await keysOfRun()).length <= 1, { timeoutMs: 150_000 });
  expect(await keysOfRun()).toEqual([`shared/${name}/kept`]);
}

export function testEndedRuns(restored: Restored, retryFlags: readonly string[] = []) {
  test("the finished one opens whole, and its artifacts are served and then collected", async () => {
    const service = openService(restored.caller);
    const [run, stored] = [
      JSON.parse(await restored.cli("get", "finished", "-o", "json")),
      restored.stored("finished"),
    ];
    expect(run).toMatchObject({ spec: stored.spec, status: stored.status });
    expect(nodesOf(run)).toHaveLength(nodesOf(stored).length);

    const found = await service.find("finished");
    const artifacts = service.artifacts(found);
    const states = Object.fromEntries(artifacts.map(({ name, isDeleted }) => [name, isDeleted]));
    expect(states).toEqual({ draft: true, folder: false, kept: false, plain: false, "main-logs": false });
    const plain = artifacts.find(({ name }) => name === "plain");
    expect(await text(await service.openArtifact(found, plain, untilFinished()))).toBe("plain\n");
    expect(await restored.cli("logs", "finished", "pack")).toBe("packing\n");
    await expectCollected(restored, "finished");
  });

  test("the failed one is retried with the artifact that it kept, and makes the collected one again", async () => {
    const run = JSON.parse(await restored.cli("retry", "failed", "-p", "code=0", "-o", "json", ...retryFlags));
    expectFinished(run, restored.stored("failed"), ["pack"]);
    await expectCollected(restored, "failed");
  });
}
