import { type Command, InvalidArgumentError, Option } from "commander";
import type { UiOptions } from "../commands/ui.ts";
import { withClusterFlags } from "./flags.ts";
import { examples, type Perform } from "./shared.ts";

const MAX_PORT = 65_535;

function readPort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > MAX_PORT)
    throw new InvalidArgumentError(`Give a port from 0 to ${MAX_PORT}.`);
  return Number(text);
}

export function declareUi(program: Command, perform: Perform): void {
  const command = program
    .command("ui")
    .description("serve the dashboard, on this machine's loopback address")
    .option("--port <number>", "the port; 0 means any (default: 2747, or any if that is taken)", readPort);
  withClusterFlags(command)
    .addOption(new Option("-A, --all-namespaces", "show every namespace").conflicts("namespace"))
    .addHelpText("after", examples("ui", "ui -n ci", "ui -A --context production --port 8080"))
    .action((options: UiOptions) => perform(async () => (await import("../commands/ui.ts")).serveUi(options)));
}
