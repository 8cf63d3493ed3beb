// The built controller as a process, with its default settings, and what the kernel says that it costs.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { outputOf, type RunningProcess, startProcess } from "../../testcluster/process.ts";
import { waitFor } from "../../testcluster/wait.ts";
import { kubeconfig } from "./site.ts";

const WAKELESS = join(import.meta.dirname, "../../../dist/wakeless.js");
const MS_PER_TICK = 10;
const ENDED_BY_SIGTERM = 143;
const LIVE_HEAP = /^live heap: (\d+)$/gm;
/** Leaves out compiled code, which V8 goes on adding to for some 10,000 runs, and which would hide or feign a leak. */
const HEAP_REPORTER = `data:text/javascript,process.on("SIGUSR2", () => {
  gc();
  const { code_and_metadata_size } = process.getBuiltinModule("v8").getHeapCodeStatistics();
  console.error("live heap:", String(process.memoryUsage().heapUsed - code_and_metadata_size));
})`;

export class MeasuredController {
  /** By `performance.now()`. */
  readonly startedAt = performance.now();
  readonly #process: RunningProcess;

  private constructor(running: RunningProcess) {
    this.#process = running;
  }

  static async start(kubeconfigPath = kubeconfig): Promise<MeasuredController> {
    await outputOf(process.execPath, [WAKELESS, "install", "--crds-only", "--kubeconfig", kubeconfig]);
    const profiles = process.env.BENCH_PROFILES;
    const profiling = profiles ? ["--cpu-prof", `--cpu-prof-dir=${profiles}`] : [];
    const node = [...profiling, "--expose-gc", "--import", HEAP_REPORTER];
    const running = startProcess(process.execPath, [...node, WAKELESS, "controller", "--kubeconfig", kubeconfigPath]);
    const controller = new MeasuredController(running);
    await running.waitForOutput(/"msg":"ready"/);
    return controller;
  }

  get cpuMs(): number {
    const [user, system] = this.#read("stat")
      .replace(/^.*\) /, "")
      .split(" ")
      .slice(11, 13);
    return (Number(user) + Number(system)) * MS_PER_TICK;
  }

  get residentMb(): number {
    return this.#megabytes("VmRSS");
  }

  get peakMb(): number {
    return this.#megabytes("VmHWM");
  }

  forgetPeak(): void {
    writeFileSync(`/proc/${this.#process.pid}/clear_refs`, "5");
  }

  /** Collects garbage first, which a figure taken later would profit from. */
  async liveHeapMb(): Promise<number> {
    const reports = (): string[] => Array.from(this.#process.stderr().matchAll(LIVE_HEAP), ([, bytes = ""]) => bytes);
    const earlier = reports().length;
    this.#process.signal("SIGUSR2");
    return Number(await waitFor("the size of the heap", () => reports()[earlier])) / 1e6;
  }

  /** Passes on its warnings, since they would explain a bad figure. */
  async stop(): Promise<void> {
    this.#process.signal("SIGTERM");
    const { stdout, stderr, exitCode } = await this.#process.exit;
    if (exitCode !== ENDED_BY_SIGTERM) throw new Error(`the controller ended with ${exitCode}: ${stderr.slice(-2000)}`);
    const warnings = stdout.split("\n").filter((line) => /"level":"(warn|error)"/.test(line));
    for (const line of warnings.slice(0, 5)) console.error(line.slice(0, 400));
  }

  #megabytes(field: string): number {
    return (Number(new RegExp(`^${field}:\\s+(\\d+) kB`, "m").exec(this.#read("status"))?.[1]) * 1024) / 1e6;
  }

  #read(file: string): string {
    return readFileSync(`/proc/${this.#process.pid}/${file}`, "utf8");
  }
}

export async function withController<T>(
  work: (controller: MeasuredController) => Promise<T>,
  kubeconfigPath?: string,
): Promise<T> {
  const controller = await MeasuredController.start(kubeconfigPath);
  try {
    return await work(controller);
  } finally {
    await controller.stop();
  }
}
