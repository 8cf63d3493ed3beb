import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { storedRunSchema } from "../../src/model/run/stored-run.ts";
import { type RunningProcess, startProcess } from "../testcluster/process.ts";
import type { Ending, Job, Place } from "./place.ts";
import type { PlaceName } from "./rows.ts";

const BAD_INPUT_STATUS = 2;
const SIGNAL_INTERVAL_MS = 2000;

/** Runs workflows with `wakeless run`, in a home folder of its own. */
export async function openLocalPlace(name: Exclude<PlaceName, "cluster">, wakeless: string): Promise<Place> {
  const home = await mkdtemp(join(tmpdir(), "wakeless-conformance-"));

  async function run({ file, needs, from, flags, signal }: Job): Promise<Ending> {
    const args = [wakeless, "run", file, ...needs, ...flags, "--runtime", name, "-o", "json"];
    if (from) args.push("--from", from);
    const running = startProcess(process.execPath, args, { env: { ...process.env, WAKELESS_HOME: home } });
    let waitingFor: string | undefined;
    const abort = (): void => {
      waitingFor = `its last output was: ${lastLine(running.stderr())}`;
      terminate(running);
    };
    signal.addEventListener("abort", abort);
    const { exitCode, stdout, stderr } = await running.exit.finally(() => signal.removeEventListener("abort", abort));

    if (waitingFor !== undefined) return { kind: "aborted", waitingFor };
    if (exitCode === BAD_INPUT_STATUS) return { kind: "refused", message: firstError(stderr) };
    if (stdout === "")
      throw new Error(`wakeless run exited with ${exitCode}: ${stderr.trim().replaceAll(/\s+/g, " ").slice(-600)}`);
    return { kind: "ended", runs: [storedRunSchema.parse(JSON.parse(stdout))] };
  }

  return { name, run, close: () => rm(home, { recursive: true, force: true }) };
}

/** The first signal only stops a run, and leaves its exit handler to take as long as it likes. */
function terminate(running: RunningProcess): void {
  running.signal("SIGTERM");
  const timer = setInterval(() => running.signal("SIGTERM"), SIGNAL_INTERVAL_MS);
  void running.exit.finally(() => clearInterval(timer));
}

function lastLine(text: string): string {
  return text.trimEnd().split("\n").at(-1) ?? "";
}

export function firstError(text: string): string {
  return /\berror: (.*)/.exec(text)?.[1] ?? lastLine(text);
}
