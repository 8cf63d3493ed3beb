// node run.mjs FOLDER
// Runs the workflow on this machine. Write a line to the `answer` file that appears beneath FOLDER.
import { readFile } from "node:fs/promises";
import { run } from "wakeless";
import { mailbox } from "./mailbox.mjs";

const stopping = new AbortController();
process.once("SIGINT", () => stopping.abort());

const { phase, message } = await run(await readFile(new URL("workflow.yaml", import.meta.url), "utf8"), {
  runtime: "host",
  plugins: { mailbox: mailbox(process.argv[2] ?? "mailbox") },
  signal: stopping.signal,
  onOutput: (_, chunk) => process.stdout.write(chunk),
});
console.log(phase, message ?? "");
process.exitCode = phase === "Succeeded" ? 0 : 1;
