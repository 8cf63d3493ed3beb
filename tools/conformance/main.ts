// The manifests are other people's and may name public addresses, so they run only where there is no route out.
import { join } from "node:path";
import { isInsideTestCluster, runInTestCluster } from "../testcluster/cluster.ts";
import { openClusterPlace } from "./cluster-place.ts";
import { judge, type Verdict } from "./judge.ts";
import { openLocalPlace } from "./local-place.ts";
import { type Options, readOptions, USAGE_STATUS } from "./options.ts";
import type { Place } from "./place.ts";
import { formatSummary, formatVerdict } from "./report.ts";
import { forEachRow } from "./schedule.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const INTERRUPTED_STATUS = 130;

async function check({ folder, rows, on, jobs, timeout }: Options, kubeconfig: string): Promise<number> {
  const interruption = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => interruption.abort());

  const places: Place[] = [];
  const verdicts: Verdict[] = [];
  try {
    for (const name of on) {
      places.push(await (name === "cluster" ? openClusterPlace(kubeconfig, WAKELESS) : openLocalPlace(name, WAKELESS)));
    }
    await forEachRow(rows, jobs, async (row) => {
      const verdict = await judge(row, { folder, places, timeoutSeconds: timeout, interrupted: interruption.signal });
      verdicts.push(verdict);
      if (!interruption.signal.aborted) console.log(formatVerdict(verdict));
    });
    console.log(`\n${formatSummary(verdicts, on)}`);
  } finally {
    await Promise.all(places.map((place) => place.close()));
  }
  if (interruption.signal.aborted) return INTERRUPTED_STATUS;
  return verdicts.some(({ result }) => result === "failed") ? 1 : 0;
}

const options = readOptions();
const kubeconfig = process.env.WAKELESS_TEST_KUBECONFIG;

if (!kubeconfig) {
  process.exitCode = await runInTestCluster([process.execPath, ...process.execArgv, ...process.argv.slice(1)]);
} else if (isInsideTestCluster()) {
  process.exitCode = await check(options, kubeconfig);
} else {
  console.error(
    "error: examples run only inside the test cluster's network, which has no route out. " +
      "Unset WAKELESS_TEST_KUBECONFIG, and a test cluster is started for you.",
  );
  process.exitCode = USAGE_STATUS;
}
