// A container's settings, as flags of `create` that Docker and Podman share. Each value is joined to its flag with =,
// so that none can pass for a flag itself.
import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { parseQuantity } from "../../../../model/manifest/quantity.ts";
import type { Launch, Mount } from "../runtime.ts";
import type { Tracker } from "../tracker.ts";
import type { Engine } from "./engine.ts";

type Flags = (string | false | undefined)[];

/** Engines read a file of variables line by line, into a buffer of 64 KiB. */
const MAX_ENV_LINE_BYTES = 60_000;
const STEERS_THE_COMMAND = /^(?:PATH$|HOME$|TMPDIR$|LD_|DYLD_|DOCKER_|CONTAINERS?_|PODMAN_|XDG_|SSL_|\w+_PROXY$)/i;

export function settingFlags(launch: Launch): string[] {
  const { workingDir } = launch.container;
  return [
    flag("entrypoint", launch.command[0]),
    flag("workdir", workingDir ? resolve("/", workingDir) : undefined),
    ...launch.mounts.map(volumeFlag),
    ...resourceFlags(launch),
    ...securityFlags(launch),
  ].filter((entry) => typeof entry === "string");
}

export function volumeFlag({ source, target, readOnly, foreign }: Mount): string {
  const unfit = [source, target].find((path) => path.includes(":"));
  if (unfit !== undefined) throw new Error(`a container engine cannot mount a path with a colon in it: ${unfit}`);
  // z has SELinux let containers in. The user's own files are not ours to relabel.
  return `--volume=${source}:${target}:${readOnly ? "ro" : "rw"}${foreign ? "" : ",z"}`;
}

/**
 * Keeps values off the command line, where any user could read them. Most go in a file. Those that do not fit on a
 * line go through the environment of the engine's command.
 */
export function splitEnv(env: Launch["env"]): { file: string; passed: Record<string, string> } {
  const lines: string[] = [];
  const passed: [string, string][] = [];
  for (const [name, value] of env) {
    if (!/[\r\n]/.test(value) && Buffer.byteLength(value) < MAX_ENV_LINE_BYTES) lines.push(`${name}=${value}\n`);
    else if (STEERS_THE_COMMAND.test(name)) throw new Error(`the value of ${name} must fit on one line`);
    else passed.push([name, value]);
  }
  return { file: lines.join(""), passed: Object.fromEntries(passed) };
}

export function memoryLimitOf({ container }: Launch): number | undefined {
  const bytes = parseQuantity(container.resources?.limits?.memory);
  return bytes ? Math.ceil(bytes) : undefined;
}

function flag(name: string, value: string | number | undefined): string | undefined {
  return value === undefined ? undefined : `--${name}=${value}`;
}

function resourceFlags(launch: Launch): Flags {
  const memory = memoryLimitOf(launch);
  const cpus = parseQuantity(launch.container.resources?.limits?.cpu);
  return [
    flag("memory", memory),
    // Equal to the memory, it means no swap, as on a cluster.
    flag("memory-swap", memory),
    // Unlike --cpus, a quota may exceed what this machine has.
    ...(cpus ? ["--cpu-period=100000", flag("cpu-quota", Math.max(1000, Math.round(cpus * 100_000)))] : []),
  ];
}

function securityFlags({ pod, container }: Launch): Flags {
  const own = container.securityContext ?? {};
  const shared = pod.securityContext ?? {};
  const user = own.runAsUser ?? shared.runAsUser;
  const group = own.runAsGroup ?? shared.runAsGroup;
  return [
    user !== undefined && flag("user", group === undefined ? user : `${user}:${group}`),
    user === undefined && flag("group-add", group),
    ...[shared.fsGroup, ...(shared.supplementalGroups ?? [])].map((id) => flag("group-add", id)),
    own.privileged === true && "--privileged",
    own.readOnlyRootFilesystem === true && "--read-only",
    own.allowPrivilegeEscalation === false && "--security-opt=no-new-privileges",
    ...(own.capabilities?.add ?? []).map((capability) => flag("cap-add", capability)),
    ...(own.capabilities?.drop ?? []).map((capability) => flag("cap-drop", capability)),
    ...sysctlFlags(pod, "others"),
  ];
}

function sysctlFlags(pod: Launch["pod"], which: "network" | "others"): string[] {
  return (pod.securityContext?.sysctls ?? [])
    .filter(({ name }) => /^net[./]/.test(name) === (which === "network"))
    .map(({ name, value }) => `--sysctl=${name}=${value}`);
}

/** For the container that has the pod's network. Without `bridged`, rootless Podman keeps containers apart. */
export function networkFlags({ pod, hostname }: Pick<Launch, "pod" | "hostname">, bridged: boolean): string[] {
  const { nameservers = [], searches = [], options = [] } = pod.dnsConfig ?? {};
  return [
    pod.hostNetwork === true ? "--network=host" : flag("hostname", hostname),
    pod.hostNetwork !== true && bridged && "--network=bridge",
    ...sysctlFlags(pod, "network"),
    ...nameservers.map((server) => flag("dns", server)),
    ...searches.map((domain) => flag("dns-search", domain)),
    ...options.map(({ name, value }) => flag("dns-option", name && value ? `${name}:${value}` : name)),
    ...(pod.hostAliases ?? []).flatMap(({ ip, hostnames = [] }) =>
      hostnames.map((name) => flag("add-host", `${name}:${ip}`)),
    ),
  ].filter((entry) => typeof entry === "string");
}

export function newContainerName(): string {
  return `wakeless-${randomUUID()}`;
}

/** No other container has it. */
export function ownLabelOf(name: string): string {
  return `wakeless.dev/container=${name}`;
}

/** Lets this process and a later one find the container. It records the run's mark, so call it before creating one. */
export function identityFlags(name: string, engine: Engine, tracker: Tracker): string[] {
  return [
    `--name=${name}`,
    `--label=${tracker.labelContainer(engine.command, engine.address)}`,
    `--label=${ownLabelOf(name)}`,
    // We keep the log, and we count the grace period.
    "--log-driver=none",
    "--stop-timeout=0",
  ];
}
