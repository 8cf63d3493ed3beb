// The commands that set up, run and remove the controller.
import { type Command, InvalidArgumentError, Option } from "commander";
import { examples, lazily, type Perform, readAddress, readAge, readNonEmpty, withClusterFlags } from "./flags.ts";

const SERVED_HELP = "serve only this namespace (default: all)";
const MIN_LEASE_MS = 2000;
const MAX_LEASE_MS = 600_000;
/** Kubernetes' clients hold it in 32 bits. */
const MAX_RETENTION_MS = (2 ** 31 - 1) * 1000;
const DEFAULT_TIMEOUT_MS = 300_000;

export function declareOperating(program: Command, perform: Perform): void {
  declareInstall(program, perform);
  declareUninstall(program, perform);
  declareController(program, perform);
}

function declareInstall(program: Command, perform: Perform): void {
  const forDeployment = [
    "image",
    "config",
    "retain",
    "takeOver",
    "leaseDuration",
    "controllerNamespace",
    "server",
    "wait",
  ];
  const command = program
    .command("install")
    .description("install or upgrade the definitions and the controller on a cluster")
    .option("--image <name>", "Wakeless's image, as the cluster pulls it (required, unless --crds-only)", readImage)
    .option("--retain <age>", "delete runs, with their pods and claims, this long after they end", readRetention)
    .option("--korifi", "also serve Korifi's tasks; without --image, implies --crds-only")
    .addOption(new Option("--crds-only", "install the definitions and nothing else").conflicts(forDeployment))
    .option("--server", "also deploy the server, with Argo's REST API and the dashboard")
    .option("--server-tls-secret <name>", "a TLS Secret for it (default: a self-signed certificate)", readNonEmpty)
    .option("--wait", "wait until all is ready")
    .addOption(timeoutFlag("how long --wait waits"))
    .option("--dry-run", "print the objects as YAML, and change nothing");
  withClusterFlags(withServingFlags(command).addOption(homeFlag("wakeless")), SERVED_HELP)
    .addHelpText(
      "after",
      examples(
        "install --image registry.example.com/wakeless:0.1.0 --retain 7d --wait",
        "install --image registry.example.com/wakeless:0.1.0 -n ci --instance-id blue",
        "install --crds-only --context staging",
      ),
    )
    .action(lazily(perform, async () => (await import("../commands/operate.ts")).install));
}

function declareUninstall(program: Command, perform: Perform): void {
  const command = program
    .command("uninstall")
    .description("end an instance's runs, clean up after them, and remove its controller")
    .option("--delete-crds", "also delete the definitions that Wakeless installed, and all objects of those kinds")
    .addOption(timeoutFlag("how long to wait for the runs to be cleaned up"))
    .option("--force", "after the timeout, remove Wakeless's finalizers from what is still blocked")
    .option("--image <name>", "Wakeless's image, for cleanups that need it (default: the installed one)", readImage)
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "say what would be stopped and removed, and change nothing")
    .addOption(homeFlag("where it is found"));
  withClusterFlags(command, "the namespace of a controller that serves only one (default: all)")
    .addHelpText("after", examples("uninstall --dry-run", "uninstall -n ci --instance-id blue --yes"))
    .action(lazily(perform, async () => (await import("../commands/operate.ts")).uninstall));
}

function declareController(program: Command, perform: Perform): void {
  const command = program
    .command("controller")
    .description("run the controller that drives a cluster's workflows")
    .option("--image <name>", "Wakeless's image, for artifacts and for resource and HTTP templates", readImage)
    .option("--korifi", "also run Korifi's TaskWorkloads, in place of its own task runner")
    .addOption(
      new Option("--leader-elect [boolean]", "act only while holding the lease, so that several can run")
        .choices(["true", "false"])
        .preset("true")
        .default("true"),
    )
    .option("--listen <[host]:port>", "serve /healthz, /readyz and /metrics there", readAddress)
    .addOption(
      new Option("--log-level <level>", "the least to log").choices(["info", "warn", "error"]).default("info"),
    );
  withClusterFlags(withServingFlags(command).addOption(homeFlag("the context's")), SERVED_HELP)
    .addHelpText("after", examples("controller", "controller -n ci --config controller.yaml --listen 127.0.0.1:9090"))
    .action(lazily(perform, async () => (await import("../commands/operate.ts")).controller));
}

function withServingFlags(command: Command): Command {
  return command
    .option("--config <file>", "the controller's configuration, in YAML, or Argo's workflow-controller-configmap")
    .option("--configmap <[namespace/]name>", "Argo's ConfigMap on the cluster, over which --config is laid")
    .option("--lease-duration <age>", "how long a silent leader is waited for (default: 15s)", readLeaseDuration)
    .addOption(
      new Option("--take-over", "serve the workflows that have no instance ID, although Argo is there").conflicts(
        "instanceId",
      ),
    );
}

function homeFlag(fallback: string): Option {
  const help = `where a controller for all namespaces keeps its own objects (default: ${fallback})`;
  return new Option("--controller-namespace <name>", help).conflicts("namespace");
}

function timeoutFlag(help: string): Option {
  return new Option("--timeout <age>", help).argParser(readAge).default(DEFAULT_TIMEOUT_MS, "5m");
}

function readImage(text: string): string {
  if (!/^\S+$/.test(text)) throw new InvalidArgumentError("Give the name of an image.");
  return text;
}

function readRetention(text: string): number {
  const ageMs = readAge(text);
  if (ageMs < 1000 || ageMs > MAX_RETENTION_MS) throw new InvalidArgumentError("Give an age from 1s to 68 years.");
  return ageMs;
}

function readLeaseDuration(text: string): number {
  const ageMs = readAge(text);
  if (ageMs < MIN_LEASE_MS || ageMs > MAX_LEASE_MS) throw new InvalidArgumentError("Give an age from 2s to 10m.");
  return ageMs;
}
