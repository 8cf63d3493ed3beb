import { dirname } from "node:path";
import { afterAll, beforeAll, beforeEach, inject } from "vitest";
import type { StoredRun } from "../../../src/model/run/stored-run.ts";
import { pathOf } from "../../../tools/testcluster/direct-api.ts";
import { createNamespace, removeNamespace } from "../../../tools/testcluster/namespaces.ts";
import { type ObjectStore, startObjectStore } from "../../../tools/testcluster/object-store.ts";
import { loadOwnImage } from "../../../tools/testcluster/own-image.ts";
import { type CliOptions, runCli, waitFor } from "../cli.ts";
import { conditionOf, nodesOf } from "../workflows.ts";
import { api } from "./api.ts";
import { type ControllerOptions, TestController } from "./controller.ts";
import { DeployedController, isDeployed } from "./deployed.ts";
import { kubectl, onTestCluster, testKubeconfig } from "./environment.ts";

const RUN_TIMEOUT_MS = 170_000;
const POLL_INTERVAL_MS = 250;
const SHOWN_LOG_LINES = 60;

export interface ClusterOptions extends ControllerOptions {
  /** False leaves it to the test to call `controller.start()`. */
  readonly startController?: boolean;
  /** Gives the controller our own image. Only the test cluster can load it. */
  readonly ownImage?: boolean;
  /** The same, and an S3 server as its artifact repository. */
  readonly objectStore?: boolean;
}

/** The name of our own image, built from the command under test and known to the test cluster's node. */
export function ownImage() {
  return loadOwnImage(dirname(inject("wakeless")));
}

/** A namespace with a controller of its own. */
export class TestNamespace {
  namespace!: string;
  controller!: TestController | DeployedController;
  /** Set by the option `objectStore`. Its Secret is in the namespace. */
  store!: ObjectStore;

  async open({
    startController = true,
    objectStore,
    ownImage: needsImage = objectStore || isDeployed,
    ...options
  }: ClusterOptions = {}) {
    this.namespace = await createNamespace(api, "wakeless-test");
    const [image, artifactRepository] = await Promise.all([
      needsImage && onTestCluster ? ownImage() : undefined,
      objectStore && onTestCluster ? this.#openStore() : undefined,
    ]);
    const config = { image, artifactRepository, ...options.config };
    // A test that gives its controller a way of its own to the cluster needs a process.
    const Controller = isDeployed && !options.kubeconfig ? DeployedController : TestController;
    this.controller = new Controller(this.namespace, { ...options, config });
    if (startController) this.controller.start();
    return this;
  }

  async #openStore() {
    this.store = await startObjectStore();
    await api.create(this.path("secrets"), this.store.secret);
    return { s3: this.store.s3 };
  }

  async close() {
    if (!this.namespace) return;
    await this.controller?.kill();
    await this.store?.stop();
    await removeNamespace(api, this.namespace);
  }

  showLog() {
    const lines = this.controller.log().trimEnd().split("\n").slice(-SHOWN_LOG_LINES);
    console.error(`The log of the controller in ${this.namespace} ends:\n${lines.join("\n")}`);
  }

  /** For `api`, as in `path("pods", name)`. */
  path(resource: string, name?: string) {
    return pathOf(this.namespace, resource, name);
  }

  kubectl(args: readonly string[], input?: string) {
    return kubectl(["-n", this.namespace, ...args], input);
  }

  /** Runs a `wakeless` command against this namespace. */
  cli(args: readonly string[], options?: CliOptions) {
    return runCli([...args, "-n", this.namespace, "--kubeconfig", testKubeconfig()], options);
  }

  /** Returns the run's name. */
  async create(workflow: unknown) {
    return (await api.create(this.path("workflows"), workflow)).metadata.name;
  }

  async find(name: string) {
    return (await api.find(this.path("workflows", name))) as StoredRun | undefined;
  }

  /** A run's pods, or its objects of another resource. */
  childrenOf(name: string, resource = "pods") {
    const selector = encodeURIComponent(`workflows.argoproj.io/workflow=${name}`);
    return api.list(`${this.path(resource)}?labelSelector=${selector}`);
  }

  logOf(pod: string, container = "main") {
    return api.text("GET", `${this.path("pods", pod)}/log?container=${container}`);
  }

  /** `description` completes "Waited for the run to ...". */
  waitForRun(name: string, description: string, condition: (run: StoredRun) => unknown, timeoutMs = RUN_TIMEOUT_MS) {
    let run: StoredRun | undefined;
    const check = async () => {
      await this.controller.assertNotCrashed();
      run = await this.find(name);
      return run && condition(run) ? run : undefined;
    };
    return waitFor(`${name} to ${description}`, check, {
      timeoutMs,
      intervalMs: POLL_INTERVAL_MS,
      explain: () => describeRun(run),
    });
  }

  waitForEnd(name: string, timeoutMs?: number) {
    return this.waitForRun(name, "end", (run) => run.status?.finishedAt, timeoutMs);
  }

  /** Until the run says that it is cleaned up and has dropped its finalizer. */
  waitForCleanup(name: string) {
    return this.waitForRun(
      name,
      "be cleaned up",
      (run) =>
        conditionOf(run, "CleanedUp")?.status === "True" && !run.metadata.finalizers?.includes("wakeless.dev/cleanup"),
    );
  }

  /** Creates a workflow and waits until it has ended and is cleaned up. */
  async run(workflow: unknown) {
    return this.waitForCleanup(await this.create(workflow));
  }
}

/** Gives the enclosing file, or `describe` block, a namespace and a controller. Ready once its tests start. */
export function useCluster(options: ClusterOptions = {}): TestNamespace {
  const cluster = new TestNamespace();
  beforeAll(() => cluster.open(options).then(() => {}));
  beforeEach(({ onTestFailed }) => onTestFailed(() => cluster.showLog()));
  afterAll(() => cluster.close());
  return cluster;
}

function describeRun(run: StoredRun | undefined) {
  if (!run) return "It does not exist.";
  const { phase, message = "", conditions } = run.status ?? {};
  const nodes = nodesOf(run).map((node) => `  ${node.name}: ${node.phase} ${node.message ?? ""}`);
  return [`${phase} ${message} ${JSON.stringify(conditions)}`, ...nodes].join("\n");
}
