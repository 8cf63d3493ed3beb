// The manifests are other people's and may name public addresses, so they run only where there is no route out.
import { join } from "node:path";
import { isInsideTestCluster, runInTestCluster } from "../testcluster/cluster.ts";
import type { ObjectStore } from "../testcluster/object-store.ts";
import { openClusterPlace } from "./cluster-place.ts";
import { openJobs } from "./jobs.ts";
import { judge, type Verdict } from "./judge.ts";
import { lintRows } from "./lint.ts";
import { openLocalPlace } from "./local-place.ts";
import { type Options, readOptions, USAGE_STATUS } from "./options.ts";
import type { Place } from "./place.ts";
import { formatLint, formatSummary, formatVerdict } from "./report.ts";
import { reasonToSkip } from "./rows.ts";
import { forEachRow } from "./schedule.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const INTERRUPTED_STATUS = 130;

async function lint({ folder, everyRow }: Options): Promise<number> {
  const verdict = await lintRows(folder, everyRow, WAKELESS);
  console.log(formatLint(verdict));
  return verdict.failures.length > 0 ? 1 : 0;
}

async function run({ folder, rows, on, jobs: slots, timeout }: Options, kubeconfig: string): Promise<number> {
  const interruption = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => interruption.abort());

  let started: Promise<ObjectStore> | undefined;
  const store = (): Promise<ObjectStore> =>
    (started ??= import("../testcluster/object-store.ts").then(({ startObjectStore }) => startObjectStore()));
  const isHelped = rows.some((row) => row.isHelped && reasonToSkip(row, "cluster") === undefined);

  const jobs = await openJobs(folder, store);
  const places: Place[] = [];
  const verdicts: Verdict[] = [];
  try {
    for (const name of on) {
      if (name === "cluster") places.push(await openClusterPlace(kubeconfig, WAKELESS, isHelped ? store : undefined));
      else places.push(await openLocalPlace(name, WAKELESS));
    }
    await forEachRow(rows, slots, async (row) => {
      const verdict = await judge(row, { jobs, places, timeoutSeconds: timeout, interrupted: interruption.signal });
      verdicts.push(verdict);
      if (!interruption.signal.aborted || verdict.result === "failed") console.log(formatVerdict(verdict));
    });
    console.log(`\n${formatSummary(verdicts, on)}`);
  } finally {
    await Promise.all([...places, jobs].map((opened) => opened.close()));
    await (await started?.catch(() => undefined))?.stop();
  }
  if (interruption.signal.aborted) return INTERRUPTED_STATUS;
  return verdicts.some(({ result }) => result === "failed") ? 1 : 0;
}

const options = readOptions();
const kubeconfig = process.env.WAKELESS_TEST_KUBECONFIG;

if (options.on.length === 0) {
  process.exitCode = await lint(options);
} else if (!kubeconfig) {
  process.exitCode = await runInTestCluster([process.execPath, ...process.execArgv, ...process.argv.slice(1)]);
} else if (isInsideTestCluster()) {
  process.exitCode = Math.max(await lint(options), await run(options, kubeconfig));
} else {
  console.error(
    "error: examples run only inside the test cluster's network, which has no route out. " +
      "Unset WAKELESS_TEST_KUBECONFIG, and a test cluster is started for you.",
  );
  process.exitCode = USAGE_STATUS;
}
