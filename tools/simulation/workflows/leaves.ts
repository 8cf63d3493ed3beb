// Templates that run one pod.
import type { Random } from "../random.ts";
import { synchronizationOf } from "./locks.ts";
import type { Traits } from "./traits.ts";

export const CLAIM_NAME = "work";
/** Each call has its own, which its attempts share. */
export const PATH_INPUT = { name: "path", default: "root" };
export const SWEPT_LABEL = { swept: "yes" };
/** The first is pulled successfully once the world supplies it, and the second never. */
export const LATE_IMAGE = "missing-at-first:1";
const ABSENT_IMAGE = "missing:1";
export const IMAGE = "busybox:1.37";

export interface LeafOptions extends Traits {
  readonly name: string;
  readonly writesFile: boolean;
  /** The name of what it makes outside the cluster. */
  readonly thing: string | undefined;
}

/** Ways to fail, as what they add to the script, the container and the template. */
interface Flaw {
  readonly command?: string;
  readonly container?: object;
  readonly template?: object;
}

function flawOf(random: Random): Flaw {
  const init = (script: string, image = IMAGE): Flaw => ({
    template: { initContainers: [{ name: "prepare", image, command: ["sh", "-c", script] }] },
  });
  const seconds = random.magnitude([1, 90]);
  return random.pick<Flaw>([
    { command: "flaky 0.5" },
    { command: "flaky 0.7" },
    { command: "exit 3" },
    { command: "hog" },
    { container: { image: ABSENT_IMAGE } },
    { container: { image: LATE_IMAGE }, template: { startGracePeriod: `${seconds}s` } },
    { container: { image: "NOT A NAME" } },
    { container: { envFrom: [{ secretRef: { name: "missing" } }] }, template: { startGracePeriod: "20s" } },
    { container: { volumeMounts: [{ name: "undeclared", mountPath: "/undeclared" }] } },
    { template: { nodeSelector: { pool: "empty" }, pendingTimeout: `${seconds}s` } },
    { template: { timeout: `${seconds}s` } },
    { template: { activeDeadlineSeconds: seconds } },
    init("sleep 2; flaky 0.5"),
    init("sleep 1", ABSENT_IMAGE),
  ]);
}

function budgetsOf(random: Random): object {
  const backoff = random.chance(0.3) ? { duration: `${random.integer([1, 20])}s`, factor: 2 } : undefined;
  const limit = String(random.integer([0, 2]));
  return {
    retryStrategy: random.chance(0.5)
      ? { limit, retryPolicy: random.pick(["OnFailure", "Always"]), backoff }
      : undefined,
    disruptionLimit: random.chance(0.4) ? random.integer([0, 2]) : undefined,
  };
}

function trapOf(random: Random): string {
  return random.pick(["", "", "trap 'exit 0' TERM", "trap '' TERM"]);
}

/** A container that runs until it is stopped. */
function serverOf(random: Random): object {
  return { image: IMAGE, command: ["sh", "-c", `${trapOf(random)}; sleep 1000000`] };
}

export function generateDaemon(random: Random, name: string): object {
  return { name, daemon: true, container: serverOf(random), ...budgetsOf(random) };
}

/** It takes the parameter `given`, and prints its process's number. With `writesFile` that is its parameter `out` too. */
export function generateLeaf(random: Random, options: LeafOptions): object {
  const { writesFile, thing } = options;
  const flaw = options.mayFail && random.chance(0.45) ? flawOf(random) : {};
  const isBulky = writesFile && random.chance(0.3);
  const source = [
    "{{inputs.parameters.given}}",
    trapOf(random),
    thing && `sleep ${random.magnitude([1, 300]) / 10}; make ${thing}`,
    `sleep ${random.magnitude([1, 2000]) / 10}`,
    thing && options.mayFail && random.chance(0.15) && "flaky 0.5",
    "echo $RANDOM",
    writesFile && "echo $RANDOM > /tmp/out",
    isBulky && "seq 900 > /tmp/bulk",
    flaw.command,
  ]
    .filter(Boolean)
    .join("; ");
  const volumeMounts = options.hasClaim && random.chance(0.7) ? [{ name: CLAIM_NAME, mountPath: "/work" }] : undefined;
  const container = { image: IMAGE, volumeMounts, ...flaw.container };
  const files = ["out", ...(isBulky ? ["bulk"] : [])].map((name) => ({ name, valueFrom: { path: `/tmp/${name}` } }));
  const artifactGC = random.pick([undefined, undefined, { strategy: "OnWorkflowCompletion" }, { strategy: "Never" }]);
  const artifacts = options.storesArtifacts ? [{ name: "file", path: "/tmp/out", artifactGC }] : undefined;
  return {
    name: options.name,
    inputs: { parameters: [{ name: "given", default: ":" }, ...(options.makes ? [PATH_INPUT] : [])] },
    outputs: writesFile ? { parameters: files, artifacts } : undefined,
    metadata: random.chance(0.5) ? { labels: SWEPT_LABEL } : undefined,
    ...(random.chance(0.2)
      ? { script: { ...container, command: ["sh"], source } }
      : { container: { ...container, command: ["sh", "-c", source] } }),
    sidecars: options.hasCompany && random.chance(0.4) ? [{ name: "proxy", ...serverOf(random) }] : undefined,
    synchronization: options.locks && random.chance(0.6) ? synchronizationOf(random, "leaf") : undefined,
    ...budgetsOf(random),
    ...flaw.template,
  };
}
