import type { RunningProcess } from "../../../tools/testcluster/process.ts";
import { STAND_IN_IMAGE_SETTINGS } from "../../../tools/testcluster/stand-ins.ts";
import { startCli, temporaryFile } from "../cli.ts";
import { onTestCluster, testKubeconfig } from "./environment.ts";

export interface ControllerOptions {
  /** The configuration file's content. On the test cluster it is merged over the settings for its registry. */
  readonly config?: { images?: object; [setting: string]: unknown };
  /** Another way to the same cluster: through a proxy, say, or as another user. */
  readonly kubeconfig?: string;
  readonly args?: readonly string[];
}

/** One namespace's controller, through any number of restarts. */
export class TestController {
  readonly #namespace: string;
  readonly #options: ControllerOptions;
  readonly #processes: RunningProcess[] = [];

  constructor(namespace: string, options: ControllerOptions) {
    this.#namespace = namespace;
    this.#options = options;
  }

  /** The latest process, alive or not. */
  get process(): RunningProcess | undefined {
    return this.#processes.at(-1);
  }

  /** What all its processes have printed. */
  log(): string {
    return this.#processes.map((process) => process.output()).join("(restarted)\n");
  }

  /** Returns at once: a controller must cope with whatever happens before it is ready. `changes` last for this start. */
  start(changes: ControllerOptions = {}) {
    if (this.process?.isRunning()) throw new Error("The controller is already running.");
    const { config = {}, kubeconfig = testKubeconfig(), args = [] } = { ...this.#options, ...changes };
    const images = { ...(onTestCluster ? STAND_IN_IMAGE_SETTINGS : {}), ...config.images };
    const file = temporaryFile({ ...config, images }, "config.yaml");
    this.#processes.push(
      startCli([
        "controller",
        "--leader-elect=false",
        "-n",
        this.#namespace,
        "--config",
        file,
        "--kubeconfig",
        kubeconfig,
        ...args,
      ]),
    );
  }

  async kill(signal: NodeJS.Signals = "SIGKILL") {
    this.process?.signal(signal);
    return this.process?.exit;
  }

  async restart(changes: ControllerOptions = {}) {
    await this.kill();
    this.start(changes);
  }

  /** Throws if it ended with an error, so that a wait fails at once and with the cause. */
  async assertNotCrashed() {
    if (!this.process || this.process.isRunning()) return;
    const { exitCode, stderr } = await this.process.exit;
    if (exitCode && exitCode < 128) throw new Error(`The controller exited with ${exitCode}:\n${stderr.slice(-4000)}`);
  }
}
