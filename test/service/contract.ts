// What the service promises, whichever backend is behind it.
import { rm } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished, type TestContext } from "vitest";
import { documentOf } from "../../src/model/input/documents.ts";
import { isSuspendedNode } from "../../src/model/run/suspension.ts";
import { type Caller, RunService, type StartedRun } from "../../src/service/run-service.ts";
import { pinnedName } from "../../src/util/reference.ts";
import { inputs, nodesOf, parameters, shell, workflow } from "../support/workflows.ts";

export const gated = (metadata = {}) => workflow([{ name: "gate", suspend: {} }], {}, metadata);

export function requestFor(manifest: unknown) {
  return { documents: [documentOf(manifest, "test")], where: "the test", overrides: {}, runtime: "host" } as const;
}

export function openService(caller: Caller, feedback = {}) {
  const service = new RunService(caller, feedback);
  onTestFinished(() => service.close());
  return service;
}

export function untilFinished() {
  const finish = new AbortController();
  onTestFinished(() => finish.abort());
  return finish.signal;
}

/** `ended` resolves once a local run is put away, or a cluster's has ended or gone. */
export function follow(started: StartedRun) {
  return started.driver === "caller"
    ? { name: pinnedName(started.stored.metadata), ended: started.drive() }
    : { name: pinnedName(started), ended: started.wait() };
}

/** The first state of the run that meets the condition. Undefined if it goes first. */
export async function watchUntil(service: RunService, name, condition) {
  for await (const run of service.watch(name, untilFinished())) if (!run || condition(run)) return run;
  throw new Error("the watch ended");
}

export const isWaiting = (run) => nodesOf(run).some(isSuspendedNode);

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export function testContract(caller: () => Caller, needStore?: (context: TestContext) => void) {
  async function start(manifest: unknown) {
    const service = openService(caller());
    return { service, ...follow(await service.submit(requestFor(manifest))) };
  }

  it("submits a run, then lists, finds and explains it, and has its log and what it created", async () => {
    const { service, name, ended } = await start(workflow([shell("main", "echo no luck; exit 7")]));
    await ended;
    const run = await service.find(name.name);
    const { uid } = run.metadata;
    expect(run.status.phase).toBe("Failed");
    expect(await service.list()).toContainEqual(expect.objectContaining({ uid, phase: "Failed" }));

    const request = { nodeId: nodesOf(run)[0].id, follow: false };
    const pieces = await collect(service.logs(run, request, untilFinished()));
    expect(pieces.map((piece) => piece.text ?? "").join("")).toBe("no luck\n");
    expect(await service.why(run)).toMatchObject({ nodeId: request.nodeId, logLines: ["no luck"] });
    expect((await service.resources(run)).map(({ kind }) => kind)).toEqual(["Pod"]);
  });

  it("lists a run's artifacts, and opens those and no others", async (context) => {
    needStore?.(context);
    const path = `/tmp/wakeless-contract-${process.pid}.txt`;
    const outputs = { artifacts: [{ name: "report", path, archive: { none: {} } }] };
    const { service, name, ended } = await start(workflow([shell("main", `echo figures > ${path}`, { outputs })]));
    onTestFinished(() => rm(path, { force: true }));
    await ended;
    const run = await service.find(name);
    const artifact = { nodeId: nodesOf(run)[0].id, name: "report", isDeleted: false };
    expect(service.artifacts(run)).toEqual([artifact]);
    expect(await text(await service.openArtifact(run, artifact, untilFinished()))).toBe("figures\n");
    await expect(service.openArtifact(run, { ...artifact, name: "other" }, untilFinished())).rejects.toMatchObject({
      reason: "NotFound",
    });
  });

  it("suspends and resumes, and refuses both once the run has ended", async () => {
    const { service, name, ended } = await start(gated());
    await watchUntil(service, name, isWaiting);
    expect(await service.changeOne(name, { change: "suspend" })).toMatch(/ suspended$/);
    expect(await service.changeOne(name, { change: "suspend" })).toMatch(/ is already suspended$/);
    expect(await service.changeOne(name, { change: "resume", outputs: [] })).toMatch(/ resumed$/);
    await ended;
    expect((await service.get(name)).status.phase).toBe("Succeeded");
    await expect(service.changeOne(name, { change: "suspend" })).rejects.toMatchObject({ reason: "Conflict" });
    expect(await service.changeOne(name, { change: "stop" })).toMatch(/ has already ended$/);
  });

  it.each([
    ["stop", "Stop"],
    ["terminate", "Terminate"],
  ] as const)("can %s a run", async (change, shutdown) => {
    const { service, name, ended } = await start(gated());
    await watchUntil(service, name, isWaiting);
    await service.changeOne(name, { change });
    await ended;
    expect(await service.get(name)).toMatchObject({ spec: { shutdown }, status: { phase: "Failed" } });
  });

  it("changes nothing for a mistyped name, and goes on after a refusal", async () => {
    const over = await start(workflow([{ name: "gate", suspend: { duration: "0s" } }]));
    const { service, name, ended } = await start(gated());
    await Promise.all([over.ended, watchUntil(service, name, isWaiting)]);
    const resume = (...names) => collect(service.change(names, { change: "resume", outputs: [] }));
    await expect(resume(name, "no-such-run")).rejects.toMatchObject({ reason: "NotFound" });
    expect(isWaiting(await service.get(name))).toBe(true);
    expect(await resume(over.name, name)).toMatchObject([
      { error: { reason: "Conflict" } },
      { message: expect.stringMatching(/ resumed$/) },
    ]);
    await ended;
  });

  it("retries a failed run with new parameters, resubmits it, and refuses to retry a success", async () => {
    const main = shell("main", "exit {{inputs.parameters.code}}", inputs("code"));
    const { service, name, ended } = await start(workflow([main], { arguments: parameters({ code: "1" }) }));
    await ended;
    await watchUntil(service, name, (run) => !run.metadata.finalizers?.length);
    await follow(await service.retry(name, { parameters: new Map([["code", "0"]]) })).ended;
    const retried = await service.get(name);
    expect(retried.status.phase).toBe("Succeeded");
    await expect(service.retry(name)).rejects.toMatchObject({ reason: "Conflict" });

    const again = follow(await service.resubmit(name));
    await again.ended;
    const { metadata, status } = await service.get(again.name);
    expect(metadata.uid).not.toBe(retried.metadata.uid);
    expect(status.phase).toBe("Succeeded");
  });

  it("deletes a live run, which ends its watch", async () => {
    const { service, name, ended } = await start(gated());
    await watchUntil(service, name, isWaiting);
    const gone = watchUntil(service, name, () => false);
    await service.changeOne(name, { change: "delete" });
    expect(await gone).toBeUndefined();
    await ended;
    await expect(service.find(name)).rejects.toMatchObject({ reason: "NotFound" });
  });

  it("refuses an invalid workflow, and stores nothing", async () => {
    const service = openService(caller());
    const request = requestFor(workflow([shell("main", "true")], { entrypoint: "missing" }, { name: "invalid" }));
    await expect(service.submit(request)).rejects.toMatchObject({ reason: "Invalid" });
    expect((await service.list()).map(({ name }) => name)).not.toContain("invalid");
  });
}
