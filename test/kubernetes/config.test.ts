import { expect, test } from "vitest";
import { parseControllerConfig } from "../../src/backends/kubernetes/controller/config.ts";

test("kept logs are off unless asked for", () => {
  expect(parseControllerConfig({}).engine.keptLogs).toBeUndefined();
  expect(parseControllerConfig({ keptLogs: { lines: 5 } }).engine.keptLogs).toEqual({
    lines: 5,
    maxBytesPerRun: 65536,
  });
});

test("durations are seconds or Go's syntax", () => {
  const config = parseControllerConfig({ podDeleteDelay: 0, api: { requestTimeout: 2, retryMaxDelay: "1m30s" } });
  expect(config).toMatchObject({
    engine: { podDeleteDelayMs: 0 },
    api: { requestTimeoutMs: 2000, backoff: { maxDelayMs: 90_000 } },
  });
});

test("defaults may refer to what workflows define", () => {
  const spec = { onExit: "notify", ttlStrategy: { secondsAfterCompletion: 60 } };
  expect(parseControllerConfig({ workflowDefaults: { spec } }).engine.workflowDefaults).toEqual({ spec });
});

test("a parallelism of 0 is no limit", () => {
  expect(parseControllerConfig({ parallelism: 0, namespaceParallelism: 2 }).parallelism).toEqual({ perNamespace: 2 });
});

test.each([
  [{ api: { requestTimeout: 0 } }, "api.requestTimeout: must be a duration from 100ms"],
  [{ api: { retryInitialDelay: "-1s" } }, "api.retryInitialDelay: must be a duration"],
  [{ api: { retryMaxDelay: "0s" } }, "api.retryMaxDelay: must be a duration"],
  [{ api: { retryMaxDelay: "1000h" } }, "api.retryMaxDelay: must be a duration"],
  [{ api: { retryInitialDelay: "1m" } }, "must not exceed retryMaxDelay (30s)"],
  [{ api: { concurrency: 0 } }, "api.concurrency: must be at least 1"],
  [{ lostPodTimeout: "soon" }, "lostPodTimeout: must be a duration"],
  [{ podDeleteDealy: "1s" }, 'did you mean "podDeleteDelay"'],
  [{ images: { mirror: {} } }, "mirror"],
  [{ workflowDefaults: { spec: { podGC: { strategy: "Never" } } } }, "workflowDefaults.spec.podGC.strategy"],
  [{ workflowDefaults: { spec: { podGC: { deleteDelayDuration: "x" } } } }, "podGC.deleteDelayDuration"],
  [{ workflowDefaults: { spec: { executorPlugins: [{}] } } }, "workflowDefaults.spec.executorPlugins"],
  [{ parallelism: -1 }, "parallelism: must be at least 0"],
  [{ image: "two words" }, "image: must be the name of an image"],
  [{ artifactRepository: { s3: { endpoint: "store" } } }, "artifactRepository.s3.bucket: is required"],
  [{ artifactRepository: { azure: { container: "c" } } }, "artifactRepository.azure.endpoint: is required"],
  [{ artifactRepository: { hdfs: {} } }, "artifactRepository.hdfs"],
  [{ links: [{ name: "a", scope: "pod", url: "javascript:0" }] }, "must be an http or https address"],
  [{ workflowDefaults: { spec: { shutdown: "Stop" } } }, "would stop every run"],
  [{ workflowDefaults: { metadata: { labels: { "no spaces": "x" } } } }, "workflowDefaults.metadata.labels"],
  [[], "must be a map"],
])("%j is refused", (value, message) => {
  expect(() => parseControllerConfig(value)).toThrow(message);
});

test("our containers get the controller's proxy, unless it has a password or the configuration names another", () => {
  const environment = { HTTPS_PROXY: "proxy:3128", http_proxy: "http://me:word@proxy", no_proxy: "a", PATH: "/bin" };
  const env = [{ name: "NO_PROXY", value: "b" }];
  expect(parseControllerConfig({ executor: { env } }, environment).executor.env).toEqual([
    { name: "HTTPS_PROXY", value: "proxy:3128" },
    ...env,
  ]);
});
