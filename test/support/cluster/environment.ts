// Which cluster the tests use. Only these two variables decide it: KUBECONFIG and ~/.kube/config are never read.
import { resolve } from "node:path";
import type { TestContext } from "vitest";
import { outputOf } from "../../../tools/testcluster/process.ts";

export function testKubeconfig(): string {
  const path = process.env.WAKELESS_TEST_KUBECONFIG;
  if (!path) throw new Error("WAKELESS_TEST_KUBECONFIG is not set. Run these tests with `npm run test:cluster`.");
  return resolve(path);
}

/** Set by with-cluster.ts to the cluster's control script, when the cluster is the project's own. */
const controlScript = process.env.WAKELESS_TESTCLUSTER;

/** Whether there are stand-in images, a container engine and `crash-api`. */
export const onTestCluster = Boolean(controlScript);

/** `need` completes "needs the test cluster's ...", as in "stand-in images". */
export function skipUnlessTestCluster({ skip }: Pick<TestContext, "skip">, need: string) {
  if (!onTestCluster) skip(`needs the test cluster's ${need}`);
}

/** Runs a verb of the control script, such as `crash-api`. */
export async function testcluster(...args: string[]): Promise<string> {
  if (!controlScript) throw new Error("This is not the project's test cluster.");
  return outputOf(controlScript, args);
}

/** Rejects unless kubectl succeeds. It starts too slowly to poll with: use `api` for that. */
export function kubectl(args: readonly string[], input?: string): Promise<string> {
  return outputOf("kubectl", ["--kubeconfig", testKubeconfig(), ...args], { input });
}
