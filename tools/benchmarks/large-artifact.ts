// Passes one large artifact between two steps, and prints the peak memory of the processes that move it.
// Arguments: the archive (tar, zip or none), and the size in MiB. It runs inside the test cluster, which has the S3 server.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { z } from "zod";
import { DirectApi, pathOf } from "../testcluster/direct-api.ts";
import { createNamespace, removeNamespace } from "../testcluster/namespaces.ts";
import { type ObjectStore, startObjectStore } from "../testcluster/object-store.ts";
import { loadOwnImage } from "../testcluster/own-image.ts";
import { outputOf, startProcess } from "../testcluster/process.ts";
import { waitFor } from "../testcluster/wait.ts";
import { REPORTER, reportPeak } from "./peak-memory.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const LIMIT_MB = 200;
const RUN_TIMEOUT_MS = 3_600_000;

const [archive, mebibytes] = z
  .tuple([z.enum(["tar", "zip", "none"]), z.coerce.number().int().positive()])
  .parse([process.argv[2] ?? "tar", process.argv[3] ?? 2048]);

/** Random bytes do not shrink. The second step fails unless it gets exactly those. */
function workflowFor(location: object): object {
  const artifact = { name: "data", path: "data", archive: { [archive]: {} } };
  const container = (script: string): object => ({ image: "busybox", command: ["sh", "-ec", script] });
  const made = (kind: string, name: string): string => `{{steps.make.outputs.${kind}.${name}}}`;
  const passed = {
    parameters: [{ name: "sum", value: made("parameters", "sum") }],
    artifacts: [{ name: "data", from: made("artifacts", "data") }],
  };
  const templates = [
    {
      name: "main",
      steps: [[{ name: "make", template: "make" }], [{ name: "check", template: "check", arguments: passed }]],
    },
    {
      name: "make",
      container: container(`dd if=/dev/urandom of=data bs=1M count=${mebibytes} iflag=fullblock; md5sum data >sum`),
      outputs: { parameters: [{ name: "sum", valueFrom: { path: "sum" } }], artifacts: [{ ...artifact, ...location }] },
    },
    {
      name: "check",
      container: container("echo '{{inputs.parameters.sum}}' | md5sum -c"),
      inputs: { parameters: [{ name: "sum" }], artifacts: [artifact] },
    },
  ];
  const metadata = { name: "large" };
  return { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata, spec: { entrypoint: "main", templates } };
}

async function runLocally(subject: string, documents: object[], folder: string): Promise<void> {
  const home = await mkdtemp(join(folder, "home-"));
  const file = `${home}.yaml`;
  await writeFile(file, documents.map((document) => JSON.stringify(document)).join("\n---\n"));
  const args = ["--import", REPORTER, WAKELESS, "run", file, "--runtime", "host"];
  const run = startProcess(process.execPath, args, { env: { ...process.env, WAKELESS_HOME: home } });
  if ((await run.exit).exitCode !== 0) throw new Error(`The run failed:\n${run.output()}`);
  reportPeak(subject, run.stderr(), LIMIT_MB);
}

async function runOnCluster(store: ObjectStore, folder: string): Promise<void> {
  const kubeconfig = z.string().parse(process.env.WAKELESS_TEST_KUBECONFIG);
  const api = new DirectApi(kubeconfig);
  const config = join(folder, "controller.yaml");
  const image = await loadOwnImage(dirname(WAKELESS));
  await writeFile(config, JSON.stringify({ image, artifactRepository: { s3: store.s3 } }));
  await outputOf(process.execPath, [WAKELESS, "install", "--crds-only", "--kubeconfig", kubeconfig]);
  const namespace = await createNamespace(api, "wakeless-large");
  const flags = ["-n", namespace, "--config", config, "--kubeconfig", kubeconfig, "--leader-elect=false"];
  const controller = startProcess(process.execPath, [WAKELESS, "controller", ...flags]);
  try {
    await api.create(pathOf(namespace, "secrets"), store.secret);
    const { name } = (await api.create(pathOf(namespace, "workflows"), workflowFor({}))).metadata;
    const ifEnded = async (): Promise<Record<string, unknown> | undefined> => {
      if (!controller.isRunning()) throw new Error(`The controller ended:\n${controller.output()}`);
      const { status } = await api.get(pathOf(namespace, "workflows", name));
      return status?.["finishedAt"] ? status : undefined;
    };
    const status = await waitFor("the run to end", ifEnded, { timeoutMs: RUN_TIMEOUT_MS, intervalMs: 1000 });
    if (status["phase"] !== "Succeeded") throw new Error(`The run failed:\n${JSON.stringify(status, undefined, 2)}`);
    for (const { metadata } of await api.list(pathOf(namespace, "pods"))) {
      const container = metadata.name.includes("-make-") ? "wakeless-save" : "wakeless-fetch";
      const log = await api.text("GET", `${pathOf(namespace, "pods", metadata.name)}/log?container=${container}`);
      reportPeak(`cluster, S3: ${container}`, log, LIMIT_MB);
    }
  } finally {
    controller.signal("SIGKILL");
    await removeNamespace(api, namespace);
  }
}

const store = await startObjectStore();
const folder = await mkdtemp(join(tmpdir(), "wakeless-large-"));
try {
  console.log(`Peak resident memory for ${mebibytes} MiB, with the archive ${archive}`);
  const outcomes = await Promise.allSettled([
    runLocally("local run, folder", [workflowFor({})], folder),
    runLocally("local run, S3", [workflowFor({ s3: { ...store.s3, key: "local" } }), store.secret], folder),
    runOnCluster(store, folder),
  ]);
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
} finally {
  await store.stop();
  await rm(folder, { recursive: true, force: true });
}
