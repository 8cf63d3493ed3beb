// The controller as `wakeless install` deploys it: two replicas of our own image, under the shipped roles alone.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { API_ADDRESS } from "../../../tools/testcluster/cluster.ts";
import { pathOf } from "../../../tools/testcluster/direct-api.ts";
import { REGISTRY } from "../../../tools/testcluster/stand-ins.ts";
import { runCli, temporaryFile, waitFor } from "../cli.ts";
import { api } from "./api.ts";
import type { ControllerOptions } from "./controller.ts";
import { testKubeconfig } from "./environment.ts";

/** Set by `npm run test:deployed`. */
export const isDeployed = process.env.WAKELESS_TEST_CONTROLLER === "deployment";

const PATIENCE = { timeoutMs: 150_000, intervalMs: 250 };

export function deploymentPath(namespace: string, name: string) {
  return `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`;
}

export function replicasIn(namespace: string) {
  return api.list(`${pathOf(namespace, "pods")}?labelSelector=app.kubernetes.io/name=wakeless`);
}

export function logOfReplica({ metadata }) {
  return api.text("GET", `${pathOf(metadata.namespace, "pods", metadata.name)}/log`);
}

export async function scaleToNothing(namespace: string, name: string) {
  await api.patch(deploymentPath(namespace, name), { spec: { replicas: 0 } });
  await waitFor("the replicas to go", async () => (await replicasIn(namespace)).length === 0, PATIENCE);
}

let relay: Promise<string> | undefined;

/** The registry listens on loopback, which a pod cannot reach. */
async function relayToRegistry() {
  const server = createServer((socket) => {
    const registry = connect(REGISTRY.port, REGISTRY.host).on("error", () => socket.destroy());
    socket
      .on("error", () => registry.destroy())
      .pipe(registry)
      .pipe(socket);
  });
  await once(server.listen(0, API_ADDRESS).unref(), "listening");
  return `http://${API_ADDRESS}:${server.address().port}`;
}

/** Takes the place of a `TestController`, in the namespace that it serves. */
export class DeployedController {
  readonly #namespace: string;
  readonly #options: ControllerOptions;
  #installing: Promise<void> | undefined;
  #failure: unknown;
  #log = "";

  constructor(namespace: string, options: ControllerOptions) {
    this.#namespace = namespace;
    this.#options = options;
  }

  /** Of the replicas that have been stopped. */
  log() {
    return this.#log;
  }

  start(changes: ControllerOptions = {}) {
    this.#installing = this.#install({ ...this.#options, ...changes }).catch((error) => void (this.#failure = error));
  }

  /** Also fails the test if the roles fell short, or a replica crashed. */
  async kill() {
    if (!this.#installing) return;
    await this.#installing;
    this.#installing = undefined;
    await this.assertNotCrashed();
    const replicas = await replicasIn(this.#namespace);
    this.#log += (await Promise.all(replicas.map(logOfReplica))).join("");
    await scaleToNothing(this.#namespace, "wakeless");
    const refusal = /.*is forbidden: User .*/.exec(this.#log)?.[0];
    const hasCrashed = replicas.some(({ status }) => status.containerStatuses[0].restartCount > 0);
    if (refusal || hasCrashed) throw new Error(refusal ?? `A replica crashed:\n${this.#log}`);
  }

  async restart(changes: ControllerOptions = {}) {
    await this.kill();
    this.start(changes);
  }

  async assertNotCrashed() {
    if (this.#failure) throw this.#failure;
  }

  async #install({ config = {}, args = [] }: ControllerOptions) {
    const { image } = this.#options.config;
    const images = { mirrors: { "*": await (relay ??= relayToRegistry()) }, ...config.images };
    const file = temporaryFile({ ...config, images }, "config.yaml");
    const place = ["-n", this.#namespace, "--kubeconfig", testKubeconfig()];
    const { exitCode, stderr } = await runCli([
      "install",
      "--image",
      image,
      "--config",
      file,
      "--wait",
      ...place,
      ...args,
    ]);
    if (exitCode !== 0) throw new Error(`install exited with ${exitCode}:\n${stderr}`);
  }
}
