// Runs a command against the cluster that WAKELESS_TEST_KUBECONFIG names, or else inside the test cluster.
import { runAttached } from "./attached.ts";
import { runInTestCluster } from "./cluster.ts";

const [command, ...args] = process.argv.slice(2);

if (command === undefined) {
  console.error("Usage: with-cluster.ts COMMAND...");
  process.exitCode = 2;
} else if (process.env.WAKELESS_TEST_KUBECONFIG) {
  process.exitCode = await runAttached(command, args);
} else {
  process.exitCode = await runInTestCluster([command, ...args]);
}
