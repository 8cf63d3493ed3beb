// What containers of our own image run. The controller writes these command lines, so help does not list them.
// A pod has no local runs to look after, so they go without the housekeeping of the other commands.
// Each listens for signals before it loads its module, since a pod can be stopped at any moment.
import type { Command } from "commander";
import { abortOnSignal } from "../signals.ts";

export function declareAgent(program: Command): void {
  const agent = program.command("agent", { hidden: true }).description("do Wakeless's own work inside a pod");
  agent
    .command("fetch")
    .description("put the pod's input artifacts in place")
    .argument("<place...>", "where each goes, in this container")
    .option("--shared", "let every user do with them what their owner may")
    .action(async (places: string[], options: { shared?: boolean }) => {
      const signal = abortOnSignal().listen();
      const { fetchInputs } = await import("../../executor/transfers/fetch.ts");
      process.exit(await fetchInputs(places, options, signal));
    });
  agent
    .command("save")
    .description("wait for the step to end, then store its output artifacts and logs")
    .action(async () => {
      const signal = abortOnSignal().listen();
      const { saveOutputs } = await import("../../executor/transfers/save.ts");
      process.exit(await saveOutputs(signal));
    });
  agent
    .command("errand")
    .description("carry out a resource, HTTP or data template, or delete artifacts")
    .action(async () => {
      const signal = abortOnSignal().listen();
      const { executeInPod } = await import("../../executor/tasks/in-pod.ts");
      process.exit(await executeInPod(signal));
    });
}
