// The commands that serve the dashboard and the API, and the one that fills the archive.
import { type Command, InvalidArgumentError, Option } from "commander";
import {
  archiveFlag,
  collect,
  examples,
  lazily,
  type Perform,
  readAddress,
  readCount,
  readNonEmpty,
  runtimeFlag,
  withClusterFlags,
} from "./flags.ts";

const MAX_PORT = 65_535;
const AUTH_MODES = ["client", "sso", "server"];

function readPort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > MAX_PORT)
    throw new InvalidArgumentError(`Give a port from 0 to ${MAX_PORT}.`);
  return Number(text);
}

function readAuthMode(text: string, earlier?: readonly string[]): string[] {
  if (!AUTH_MODES.includes(text)) throw new InvalidArgumentError(`Choose from ${AUTH_MODES.join(", ")}.`);
  return collect(text, earlier);
}

export function declareUi(program: Command, perform: Perform): void {
  const command = program
    .command("ui")
    .description("serve the dashboard, on this machine's loopback address")
    .option("--port <number>", "the port; 0 means any (default: 2747, or any if that is taken)", readPort);
  withClusterFlags(command)
    .addOption(new Option("-A, --all-namespaces", "show every namespace").conflicts("namespace"))
    .addOption(archiveFlag())
    .addHelpText("after", examples("ui", "ui -n ci", "ui -A --context production --port 8080"))
    .action(lazily(perform, async () => (await import("../commands/serve.ts")).serveUi));
}

export function declareServer(program: Command, perform: Perform): void {
  const command = program
    .command("server")
    .description("serve Argo's REST API and the dashboard, for this machine or for a cluster")
    .option("--port <number>", "the port; 0 means any (default: 2746)", readPort)
    .option("--address <host>", "the address to listen on (default: 127.0.0.1)", readNonEmpty)
    .addOption(
      new Option("--secure [boolean]", "use TLS (default: unless on loopback)")
        .choices(["true", "false"])
        .preset("true"),
    )
    .option("--tls-cert <file>", "the certificate, in PEM (default: a self-signed one)", readNonEmpty)
    .option("--tls-key <file>", "its key", readNonEmpty)
    .addOption(
      new Option("--tls-name <host>", "a name for the self-signed certificate (repeatable)")
        .argParser(collect)
        .conflicts("tlsCert"),
    )
    .addOption(
      new Option(
        "--auth-mode <mode>",
        "client takes tokens, sso a sign-in, and server anyone (repeatable; default: the first two)",
      )
        .choices(AUTH_MODES)
        .argParser(readAuthMode),
    )
    .option("--listen <[host]:port>", "serve /healthz, /readyz and /metrics there", readAddress)
    .optionsGroup("On this machine:")
    .option(
      "-f, --file <file>",
      "Secrets and ConfigMaps for its runs; templates, schedules and bindings to store (repeatable)",
      collect,
    )
    .addOption(runtimeFlag("what runs the steps (default: auto)"))
    .option("--max-pods <count>", "how many steps of a run go at once", readCount);
  withClusterFlags(command, "serve only this namespace (default: all)")
    .addOption(new Option("-A, --all-namespaces", "serve every namespace").conflicts("namespace"))
    .option("--config <file>", "the configuration that it shares with the controller", readNonEmpty)
    .option("--configmap <[namespace/]name>", "Argo's ConfigMap on the cluster, over which --config is laid")
    .option(
      "--controller-namespace <name>",
      "where its Secrets and the accounts for sso are (default: -n, or the context's)",
      readNonEmpty,
    )
    .option("--keys-secret <name>", "a Secret in which replicas share the keys that they make", readNonEmpty)
    .addHelpText(
      "after",
      examples("server", "server --runtime host -f secrets.yaml", "server -A --address 0.0.0.0 --config wakeless.yaml"),
    )
    .action(lazily(perform, async () => (await import("../commands/serve.ts")).serve));
}

export function declareArchive(program: Command, perform: Perform): void {
  const example = examples("archive import --from postgres://argo@db/argo --archive postgres://wakeless@db/wakeless");
  program
    .command("archive")
    .description("look after the history in PostgreSQL")
    .helpCommand(false)
    .addHelpText("after", example)
    .command("import")
    .description("copy the history from Argo's own tables; it is safe to repeat")
    .requiredOption("--from <url>", "Argo's database, as postgres://USER@HOST/NAME", readNonEmpty)
    .addOption(archiveFlag("Wakeless's database, which may be the same"))
    .option("--cluster-name <name>", "Argo's persistence.clusterName", readNonEmpty, "default")
    .option("--instance-id <id>", "Argo's instanceID, which the runs keep", readNonEmpty)
    .option("-n, --namespace <name>", "only the runs of this namespace", readNonEmpty)
    .addHelpText("after", example)
    .action(lazily(perform, async () => (await import("../commands/archive.ts")).importArchive));
}
