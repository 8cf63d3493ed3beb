// As on a cluster, an idle container holds the network that a pod's containers share. Probes start from inside it,
// because this machine cannot reach the addresses of an engine that is rootless or in a virtual machine.
import * as z from "zod";
import { LOOPBACK } from "../machine-network.ts";
import type { Launch, NetworkRequest, PodNetwork } from "../runtime.ts";
import { type Engine, TOOL_IMAGE } from "./engine.ts";
import { identityFlags, networkFlags, newContainerName, ownLabelOf } from "./flags.ts";
import type { Images } from "./images.ts";

/** An engine does not end a command in a container when we stop waiting for it. */
const CHECK_LIMIT_SECONDS = "60";

const settingsSchema = z.object({ Networks: z.record(z.string(), z.object({ IPAddress: z.string() })).nullish() });

export class Networks {
  readonly #engine: Engine;
  readonly #isPodman: boolean;
  readonly #images: Images;
  /** From the first daemon on, every pod is on the engine's default bridge. */
  #isBridged = false;

  constructor(engine: Engine, isPodman: boolean, images: Images) {
    this.#engine = engine;
    this.#isPodman = isPodman;
    this.#images = images;
  }

  flagsOf(launch: Launch): string[] {
    if (launch.networkHolder === undefined) return networkFlags(launch, this.#isBridged);
    // With Docker the host name comes with the network.
    const hasOwnName = this.#isPodman && launch.pod.hostNetwork !== true;
    return [
      `--network=container:${launch.networkHolder}`,
      ...(hasOwnName ? [`--hostname=${launch.hostname}`] : []),
      // Only a pod that has a holder can have two containers that run at once.
      ...(launch.pod.shareProcessNamespace ? [`--pid=container:${launch.networkHolder}`] : []),
    ];
  }

  async open(request: NetworkRequest, abort: AbortSignal): Promise<PodNetwork> {
    const engine = this.#engine;
    const { tracker } = request;
    this.#isBridged ||= request.isDaemon;
    const tool = { name: "network", image: TOOL_IMAGE, imagePullPolicy: "IfNotPresent" };
    const image = await this.#images.obtain(tool, tracker, abort);
    const holder = newContainerName();
    const close = (): Promise<void> => engine.removeLabelled(ownLabelOf(holder));
    const flags = [
      ...identityFlags(holder, engine, tracker),
      "--entrypoint=sleep",
      ...networkFlags(request, this.#isBridged),
    ];
    const check = async (commandLine: string[], signal: AbortSignal): Promise<void> => {
      await engine.call(["exec", holder, "timeout", CHECK_LIMIT_SECONDS, ...commandLine], { abort: signal });
    };
    try {
      await engine.call(["run", "--detach", ...flags, image, "2147483647"], { tracker });
      return {
        ip: await this.#addressOf(holder),
        holder,
        close,
        connect: (host, port, signal) => check(["nc", host, String(port), "-e", "true"], signal),
        get: (url, headers, signal) => {
          const headerFlags = headers.map(([name, value]) => `--header=${name}: ${value}`);
          const wget = ["wget", "-q", "-Y", "off", "-O", "/dev/null", "--no-check-certificate"];
          return check([...wget, ...headerFlags, url.href], signal);
        },
      };
    } catch (error) {
      // Closing the kubelet tries again.
      await close().catch(() => undefined);
      throw error;
    }
  }

  async #addressOf(holder: string): Promise<string> {
    const answer = await this.#engine.call(["container", "inspect", "--format={{json .NetworkSettings}}", holder]);
    const networks = Object.values(settingsSchema.parse(JSON.parse(answer)).Networks ?? {});
    return networks.find(({ IPAddress }) => IPAddress !== "")?.IPAddress ?? LOOPBACK;
  }
}
