// What containers of our own image run. The controller writes these command lines, so help does not list them.
// A pod has no local runs to look after, so they go without the housekeeping of the other commands.
import type { Command } from "commander";

export function declareAgent(program: Command): void {
  const agent = program.command("agent", { hidden: true }).description("do Wakeless's own work inside a pod");
  agent
    .command("errand")
    .description("carry out a resource, HTTP or data template, or delete artifacts")
    .action(async () => process.exit(await (await import("../../errands/in-pod.ts")).performPodsErrand()));
}
