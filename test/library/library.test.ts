import { existsSync, readdirSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { listHome } from "../../src/backends/local/home.ts";
import { lint, run } from "../../src/library/index.ts";
import { pluginPort } from "../../src/service/plugins.ts";
import { documentOf } from "../../src/model/input/documents.ts";
import { removeRun } from "../../src/backends/local/removal.ts";
import { temporaryFolder } from "../support/cli.ts";
import { nodesOf, shell, workflow } from "../support/workflows.ts";

const here = (options = {}) => ({ runtime: "host" as const, home: temporaryFolder(), ...options });
const pluginStep = (more = {}) => ({
  name: "main",
  plugin: { mine: { size: "{{workflow.parameters.size}}" } },
  ...more,
});
const sized = { arguments: { parameters: [{ name: "size", value: "1" }] } };

async function listen(onTestFinished, handler: RequestListener) {
  const server = createServer(handler);
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as { port: number }).port;
}

describe.concurrent("the library", () => {
  it("lints text and objects together, and places each finding", async () => {
    const text = "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: a}\nspec:\n  entrypiont: main\n";
    expect(await lint(workflow([shell("main", "true")]))).toEqual([]);
    expect(await lint([workflow([shell("main", "true")]), text])).toContainEqual({
      severity: "error",
      message: expect.stringContaining("entrypoint"),
      at: { manifest: 1, line: 5, column: 3 },
    });
  });

  it.each([
    [workflow([pluginStep()], sized), {}, 'no plugin "mine" is registered'],
    [workflow([{ name: "main", resource: { action: "get", flags: ["pod", "a"] } }]), {}, "needs --context"],
    [
      workflow([
        shell("main", "true", { synchronization: { semaphore: { configMapKeyRef: { name: "a", key: "b" } } } }),
      ]),
      {},
      'no ConfigMap "a"',
    ],
    [workflow([shell("main", "true")]), { paramters: {} }, "paramters"],
    [workflow([shell("main", "true")]), { plugins: { mine: {} } }, "options.plugins.mine.handle"],
    [workflow([shell("main", "true")]), { signal: AbortSignal.abort() }, "aborted"],
    [Buffer.from("a: b"), {}, "must be a string"],
  ])("refuses a run that cannot begin, and stores nothing: %#", async (manifest, more, message) => {
    const options = here(more);
    await expect(run(manifest, options)).rejects.toThrow(message);
    expect(readdirSync(options.home)).toEqual([]);
  });

  it("quotes no value of a Secret that it refuses", async () => {
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "a" },
      data: "aHVudGVy",
      stringData: { pin: 4711 },
    };
    const error = await run([workflow([shell("main", "true")]), secret], here()).catch(String);
    expect(error).toMatch(/must be a map, but is a string[^]*must be a string, but is a number; put it in quotes/);
    const broken = await run("kind: Secret\nstringData:\n  pin: 4711: 12\n", here()).catch(String);
    expect(broken).toMatch(/manifest 0:3:\d+: error: invalid YAML/);
    expect(error + broken).not.toMatch(/aHVudGVy|4711/);
  });

  it("calls a plugin until it ends, also after it throws, and finalizes each attempt", async () => {
    const calls: string[] = [];
    const ids = new Set<string>();
    const answers = [
      () => Promise.reject(new Error("not reachable")),
      () => ({ phase: "Failed", message: "jammed" }),
      () => ({ phase: "Running", recheckAfterMs: 1 }),
      ({ config }) => ({ phase: "Succeeded", parameters: { size: config.size } }),
    ];
    const mine = {
      handle: (task) => (calls.push("handle"), ids.add(task.id), answers.shift()(task)),
      finalize: () => void calls.push("finalize"),
    };
    const manifest = workflow([pluginStep({ retryStrategy: { limit: 1 } })], sized);
    const result = await run(manifest, here({ plugins: { mine }, parameters: { size: "3" } }));
    expect(result).toMatchObject({ phase: "Succeeded", outputs: { size: "3" }, isCleanedUp: true });
    expect(calls).toEqual(["handle", "handle", "finalize", "handle", "handle", "finalize"]);
    expect(ids.size).toBe(2);
  });

  it("stops on its signal: aborts the task, finalizes it and runs the exit handler", async () => {
    const stopping = new AbortController();
    const calls: string[] = [];
    const mine = {
      handle: () => (stopping.abort(), { phase: "Running" }),
      abort: () => void calls.push("abort"),
      finalize: () => void calls.push("finalize"),
    };
    const manifest = workflow([pluginStep(), shell("bye", "printf bye")], { ...sized, onExit: "bye" });
    const onOutput = (_, chunk) => void calls.push(String(chunk));
    const result = await run(manifest, here({ plugins: { mine }, signal: stopping.signal, onOutput }));
    expect(result).toMatchObject({ phase: "Failed", message: "Stopped with strategy 'Stop'" });
    expect(calls).toEqual(["abort", "finalize", "bye"]);
  });

  it("gives up on a call that hangs, and tells the plugin", async () => {
    let signal: AbortSignal;
    const port = pluginPort({ mine: { handle: (task) => new Promise(() => (signal = task.signal)) } }, 5);
    await expect(port.call({ plugin: "mine", operation: "handle", task: {} as never })).rejects.toThrow("no answer");
    expect(signal.aborted).toBe(true);
  });

  it("keeps a semaphore's limit across runs", async () => {
    let [inside, most] = [0, 0];
    const entered = new Set<string>();
    const mine = {
      handle({ id }) {
        if (entered.has(id)) return most < 2 ? { phase: "Running", recheckAfterMs: 5 } : { phase: "Succeeded" };
        entered.add(id);
        most = Math.max(most, ++inside);
        return { phase: "Running", recheckAfterMs: 100 };
      },
      finalize: () => inside--,
    };
    const limits = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "limits" }, data: { slots: "2" } };
    const synchronization = { semaphores: [{ configMapKeyRef: { name: "limits", key: "slots" } }] };
    const options = here({ plugins: { mine } });
    const manifests = [workflow([pluginStep({ synchronization })], sized), limits];
    const results = await Promise.all(Array.from({ length: 5 }, () => run(manifests, options)));
    expect(results.map(({ phase }) => phase)).toEqual(Array(5).fill("Succeeded"));
    expect(most).toBe(2);
  });

  it("prints no warning of Node's, however many runs are under way", async ({ onTestFinished }) => {
    const warnings: string[] = [];
    const note = ({ message }: Error) => void warnings.push(message);
    process.on("warning", note);
    onTestFinished(() => void process.off("warning", note));
    const begun = new Set<string>();
    const mine = {
      handle: ({ id }) => (begun.add(id).size < 12 ? { phase: "Running", recheckAfterMs: 50 } : { phase: "Succeeded" }),
    };
    const options = here({ plugins: { mine } });
    await Promise.all(Array.from({ length: 12 }, () => run(workflow([pluginStep()], sized), options)));
    expect([begun.size, warnings]).toEqual([12, []]);
  });

  it("memoizes across runs, for as long as the artifacts of the result last", async () => {
    const make = shell("main", "echo made | tee out", {
      memoize: { key: "k", maxAge: "1h", cache: { configMap: { name: "memo" } } },
      outputs: { artifacts: [{ name: "out", path: "out" }] },
    });
    const options = here();
    const wasHit = async () => {
      const result = await run(workflow([make]), options);
      expect(result.phase, result.message).toBe("Succeeded");
      return nodesOf(result.workflow as never)[0].memoizationStatus.hit;
    };
    expect([await wasHit(), await wasHit()]).toEqual([false, true]);
    for (const entry of (await listHome(options.home)).runs) await removeRun(entry, {});
    expect(readdirSync(join(options.home, "artifacts"))).toEqual([]);
    expect(await wasHit()).toBe(false);
  });

  it("deletes a shared artifact with its run, if artifactGC says so", async () => {
    const artifact = {
      name: "out",
      path: "out",
      s3: { key: "shared/out" },
      artifactGC: { strategy: "OnWorkflowDeletion" },
    };
    const options = here();
    await run(workflow([shell("main", "echo made >out", { outputs: { artifacts: [artifact] } })]), options);
    const file = join(options.home, "artifacts/shared/out");
    expect(existsSync(file)).toBe(true);
    await removeRun((await listHome(options.home)).runs[0], {});
    expect([existsSync(file), readdirSync(join(options.home, "runs"))]).toEqual([false, []]);
  });

  it("keeps a run whose artifact it cannot delete, until it has the Secret and the store agrees", async ({
    onTestFinished,
  }) => {
    const deleted: string[] = [];
    let isRefusing = true;
    let mark;
    const port = await listen(onTestFinished, (request, response) =>
      request.resume().on("end", () => {
        const isRefused = isRefusing && request.method !== "PUT";
        if (request.method === "DELETE" && !isRefused) deleted.push(request.url.split("?")[0]);
        mark ??= request.headers["x-amz-meta-wakeless"];
        response.setHeader("x-amz-meta-wakeless", mark ?? "");
        response.writeHead(isRefused ? 403 : 200).end(request.method === "GET" ? "<ListBucketResult/>" : "");
      }),
    );
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "keys" }, stringData: { a: "a" } };
    const key = { name: "keys", key: "a" };
    const store = { endpoint: `127.0.0.1:${port}`, insecure: true, region: "here", bucket: "bucket" };
    const s3 = { ...store, key: "out", accessKeySecret: key, secretKeySecret: key };
    const artifacts = [{ name: "out", path: "out", s3, artifactGC: { strategy: "OnWorkflowDeletion" } }];
    const options = here();
    await run([workflow([shell("main", "echo made >out", { outputs: { artifacts } })]), secret], options);
    const runs = async () => (await listHome(options.home)).runs;
    const removeWith = async (...secrets) =>
      removeRun((await runs())[0], { documents: secrets.map((each) => documentOf(each, "file")) });

    await expect(removeWith()).rejects.toThrow("needs the Secret keys");
    expect(await runs()).toMatchObject([{ ending: expect.anything() }]);
    await expect(removeWith(secret)).rejects.toThrow("tries again");
    isRefusing = false;
    await removeWith(secret);
    expect([deleted, await runs()]).toEqual([["/bucket/out"], []]);
  });

  it("runs an HTTP template", async ({ onTestFinished }) => {
    const url = `http://127.0.0.1:${await listen(onTestFinished, (_, response) => response.end("pong"))}/`;
    const result = await run(workflow([{ name: "main", http: { url } }]), here());
    expect(nodesOf(result.workflow as never)).toMatchObject([{ type: "HTTP", outputs: { result: "pong" } }]);
  });
});
