// Has a step print gigabytes, and prints the peak memory of the run and of each command that then reads it.
// Argument: the size in MiB. The limit is the same for every size.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { startProcess } from "../testcluster/process.ts";
import { REPORTER, reportPeak } from "./peak-memory.ts";

const COMMAND = ["--import", REPORTER, join(import.meta.dirname, "../../dist/wakeless.js")];
const LIMIT_MB = 300;
const RUN = "loud";
const LAST_WORDS = "all is printed";

const mebibytes = z.coerce
  .number()
  .int()
  .positive()
  .parse(process.argv[2] ?? 2048);

const SOURCES = { lines: `yes ${"x".repeat(99)}`, "no newline": String.raw`tr '\0' x </dev/zero` };

/** Takes a command's standard output. `isPrinted` resolves once the step has printed all. */
type Reader = (output: Readable, isPrinted: Promise<void>) => Promise<unknown>;

const READERS = {
  quick: (output) => once(output.resume(), "end"),
  slow: async (output) => {
    for await (const _ of output) await sleep(10);
  },
  blocked: (output, isPrinted) => isPrinted.then(() => once(output.resume(), "end")),
} satisfies Record<string, Reader>;

const folder = await mkdtemp(join(tmpdir(), "wakeless-output-"));
const env = { ...process.env, WAKELESS_HOME: folder };

/** The second step runs, and fails, only if the result was not captured. */
function workflowFor(source: string): object {
  const container = (script: string): object => ({ image: "busybox", command: ["sh", "-ec", script] });
  const templates = [
    {
      name: "main",
      steps: [
        [{ name: "print", template: "print" }],
        [{ name: "check", template: "check", when: "{{=len(steps.print.outputs.result) < 1000}}" }],
      ],
    },
    { name: "print", container: container(`${source} | head -c ${mebibytes * 2 ** 20}; echo ${LAST_WORDS} >&2`) },
    { name: "check", container: container("echo the result was not captured >&2; false") },
  ];
  const spec = { entrypoint: "main", templates };
  return { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name: RUN }, spec };
}

async function measure(subject: string, args: string[], read: Reader = READERS.quick): Promise<void> {
  const child = spawn(process.execPath, [...COMMAND, ...args], { env, stdio: ["ignore", "pipe", "pipe"] });
  let said = "";
  const isPrinted = new Promise<void>((resolve) => {
    child.stderr.on("close", resolve).on("data", (chunk: Buffer) => {
      said += chunk.toString();
      if (said.includes(LAST_WORDS)) resolve();
    });
  });
  await Promise.all([once(child, "close"), read(child.stdout, isPrinted)]);
  if (child.exitCode !== 0) throw new Error(`${subject} failed:\n${said}`);
  reportPeak(subject, said, LIMIT_MB);
}

async function measureDashboard(subject: string): Promise<void> {
  const shown = await startProcess(process.execPath, [...COMMAND, "get", RUN, "-o", "json"], { env }).exit;
  const nodeSchema = z.object({ id: z.string(), type: z.string() });
  const { nodes } = z
    .object({ status: z.object({ nodes: z.record(z.string(), nodeSchema) }) })
    .parse(JSON.parse(shown.stdout)).status;
  const step = Object.values(nodes).find(({ type }) => type === "Pod")?.id ?? "";

  const ui = startProcess(process.execPath, [...COMMAND, "ui", "--port", "0"], { env });
  try {
    await ui.waitForOutput(/#token=.*\n/);
    const { origin, hash } = new URL(ui.stdout().trim());
    const headers = { Authorization: `Bearer ${hash.replace("#token=", "")}` };
    const log = await (await fetch(`${origin}/api/runs/default/${RUN}/logs?step=${step}`, { headers })).text();
    if (!log.includes(LAST_WORDS)) throw new Error(`The dashboard gave no log: ${log.slice(-200)}`);
  } finally {
    ui.signal("SIGTERM");
  }
  reportPeak(subject, (await ui.exit).stderr, LIMIT_MB);
}

try {
  console.log(`Peak resident memory for ${mebibytes} MiB of output, which is also captured as a result`);
  for (const [shape, source] of Object.entries(SOURCES)) {
    const file = join(folder, "workflow.json");
    await writeFile(file, JSON.stringify(workflowFor(source)));
    for (const [pace, read] of Object.entries(READERS)) {
      await measure(`${shape}: run, ${pace} reader`, ["run", file, "--runtime", "host"], read);
    }
    await measure(`${shape}: logs, slow reader`, ["logs", RUN], READERS.slow);
    await measure(`${shape}: logs --tail`, ["logs", RUN, "--tail", "10"]);
    for (const command of ["get", "why"]) await measure(`${shape}: ${command}`, [command, RUN]);
    await measureDashboard(`${shape}: ui`);
  }
} finally {
  await rm(folder, { recursive: true, force: true });
}
