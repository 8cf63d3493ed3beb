// The figures that need a cluster. Each trial gets a new one, so that none works among another's leftovers.
import { join } from "node:path";
import { CONTROL_SCRIPT, withOwnCluster } from "../../testcluster/cluster.ts";
import { startProcess } from "../../testcluster/process.ts";
import { type Figure, rounded } from "../figure.ts";
import { Samples } from "../samples.ts";
import type { TrialName } from "./trial.ts";

const TRIAL = join(import.meta.dirname, "trial.ts");

export async function* measureKubelet(repeats: number): AsyncIterable<Figure> {
  const steps = await runTrial("kubeletRace", repeats);
  const against = (name: string): ReturnType<Samples["ratio"]> => steps.ratio(name, "bare", "ms a step");
  yield { name: "Steps in turn, against bare pods", ...against("wakeless"), atMost: 1.1 };
  yield { name: "  with a captured output", ...against("captured"), atMost: 1.6 };
  yield { name: "  the Job controller", ...against("jobs") };
}

export async function* measureChain(repeats: number): AsyncIterable<Figure> {
  const chain = await runTrial("chainRace", repeats);
  yield { name: "100 steps in turn, against bare pods", ...chain.ratio("wakeless", "bare", "ms a step"), atMost: 3 };
  yield { name: "  the Job controller", ...chain.ratio("jobs", "bare", "ms a step") };
}

export async function* measureGrowth(repeats: number): AsyncIterable<Figure> {
  const chains = await repeatTrial("growingChains", repeats);
  for (const length of [100, 2000]) {
    const kilobytes = (name: string): number => chains.median(`${name} of ${length}`) / 1000;
    const detail = ["workflows", "runrecords", "runrecordpages"].map(
      (kind) => `${rounded(kilobytes(kind))} in ${kind}`,
    );
    const name = `Stored for each step of a chain of ${rounded(length)}`;
    yield { name, value: kilobytes("stored"), unit: "kB", atMost: 10, detail: detail.join(", ") };
  }
  yield {
    name: "Step 2,000 of a chain, against step 20",
    ...chains.ratio("late step", "early step", "ms"),
    atMost: 1.2,
  };
}

export async function* measureFanOut(repeats: number): AsyncIterable<Figure> {
  const wide = await runTrial("fanOutRace", repeats);
  yield { name: "1,000 steps at once, against one Job", ...wide.ratio("wakeless", "jobs", "ms"), atMost: 1.3 };
  yield { name: "  against bare pods", ...wide.ratio("wakeless", "bare", "ms") };
}

export async function* measureManyRuns(repeats: number): AsyncIterable<Figure> {
  const many = await runTrial("manyRunsRace", repeats);
  yield { name: "500 one-step runs at once, against 500 Jobs", ...many.ratio("wakeless", "jobs", "ms"), atMost: 1.5 };
}

export async function* measureLoad(repeats: number): AsyncIterable<Figure> {
  const load = await runTrial("countCalls", repeats);
  for (const shape of ["chain", "fan-out", "DAG", "one-step runs"]) {
    const each = (name: string): number => load.median(`${shape}: ${name}`);
    const parts = ["record writes", "status writes", "events", "reads"].map((name) => `${rounded(each(name))} ${name}`);
    yield { name: `API calls for each step: ${shape}`, value: each("calls"), unit: "", detail: parts.join(", ") };
    yield { name: "  of them pod writes", value: each("pod writes"), unit: "", atMost: 3 };
    yield { name: "  written", value: each("bytes") / 1000, unit: "kB" };
  }
  const besidesEvents = load.median("one-step runs: calls besides events");
  yield {
    name: "API calls for each of 500 one-step runs, besides Events",
    value: besidesEvents,
    unit: "",
    atMost: 9.5,
  };
  const detail = "suspended, locked out, and with a pod that is not scheduled";
  yield { name: "API calls while three runs wait", value: load.max("idle calls"), unit: "", atMost: 0, detail };
  const renewals = "each kind's is renewed every two to four minutes";
  yield { name: "  watches opened meanwhile", value: load.max("idle watches"), unit: "", atMost: 6, detail: renewals };
}

export async function* measureSize(repeats: number): AsyncIterable<Figure> {
  const times = new Samples();
  for (const [shape, trial] of [
    ["fan-out", "hugeFanOut"],
    ["DAG", "hugeDag"],
  ] as const) {
    const huge = await repeatTrial(trial, repeats);
    const time = huge.median("huge time");
    times.add(shape, time / 1000);
    const detail = `${rounded(huge.median("stored") / 1000)} kB in the Workflow`;
    yield { name: `A ${shape} of 10,000`, value: time / 1000, unit: "s", detail };
    yield { name: "  the controller's highest peak", value: huge.max("peak"), unit: "MB", atMost: 400 };
    yield { name: "  its CPU, against 1,000", ...huge.ratio("huge cpu", "small cpu", "ms"), atMost: 12 };
    yield {
      name: "  the slowest one-step run beside it",
      value: huge.max("bystander") / 1000,
      unit: "s",
      atMost: 5,
      detail: `the median took ${rounded(huge.median("bystander"))} ms`,
    };
  }
  yield { name: "The DAG, against the fan-out", ...times.ratio("DAG", "fan-out", "s"), atMost: 1.3 };
}

/** Taken once, since it is long. */
export async function* measureCeiling(): AsyncIterable<Figure> {
  const widest = await runTrial("widestLoop", 1);
  yield { name: `A loop of ${rounded(widest.max("width"))}`, value: widest.max("time") / 1000, unit: "s" };
  yield { name: "  the higher peak of its two controllers", value: widest.max("peak"), unit: "MB", atMost: 1000 };
  yield {
    name: "  the longest wait for a renewal of the lease",
    value: widest.max("renewal") / 1000,
    unit: "s",
    atMost: 4,
    detail: "one is due every 2 s",
  };
  yield {
    name: "  its takeover, with nine tenths done",
    value: widest.max("takeover") / 1000,
    unit: "s",
    atMost: 10,
    detail: "from the start of the process to the end of the first step that it runs",
  };
}

export async function* measureSteadiness(repeats: number): AsyncIterable<Figure> {
  const passing = await repeatTrial("runsThatGo", repeats);
  const growthOf = (name: string): ReturnType<Samples["ratio"]> =>
    passing.ratio(`${name} after`, `${name} before`, "MB");
  yield { name: "Live data after 5,000 runs came and went, against before", ...growthOf("heap"), atMost: 1.1 };
  yield { name: "  peak of resident memory", ...growthOf("peak"), atMost: 1.1 };
  const staying = await repeatTrial("runsThatStay", repeats);
  const cost = (name: string): Omit<Figure, "name"> => ({
    value: staying.median(name),
    unit: "MB",
    atMost: 100,
    detail: `on top of ${rounded(staying.median("empty"))} MB`,
  });
  yield { name: "5,000 finished runs, to the controller that ran them", ...cost("having run them") };
  yield { name: "  at the peak of one that starts and finds them", ...cost("having found them") };
}

/** For a trial that fills its cluster in one round. */
async function repeatTrial(name: TrialName, repeats: number): Promise<Samples> {
  const samples = new Samples();
  for (let round = 0; round < repeats; round++) await runTrial(name, 1, samples);
  return samples;
}

async function runTrial(name: TrialName, repeats: number, samples = new Samples()): Promise<Samples> {
  const command = ["exec", process.execPath, ...process.execArgv, TRIAL, name, String(repeats)];
  const result = await withOwnCluster(
    { hollow: name !== "kubeletRace" },
    (env) => startProcess(CONTROL_SCRIPT, command, { env }).exit,
  );
  process.stderr.write(result?.stderr ?? "");
  if (result?.exitCode !== 0) throw new Error(`the trial ${name} failed`);
  return samples.read(result.stdout);
}
