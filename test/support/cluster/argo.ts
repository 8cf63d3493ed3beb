// Argo's own CLI, talking straight to Kubernetes.
import { CONTROL_SCRIPT } from "../../../tools/testcluster/cluster.ts";
import { outputOf } from "../../../tools/testcluster/process.ts";
import { waitFor } from "../../../tools/testcluster/wait.ts";
import { testKubeconfig } from "./environment.ts";

let installing: Promise<string> | undefined;

/**
 * Resolves to what it prints, and rejects unless it succeeds. Set ARGO to use one that you have.
 * `argo retry` gives up if anyone writes the Workflow between its read and its update, so it is then run again.
 */
export async function argo({ namespace }: { namespace: string }, ...args: string[]): Promise<string> {
  const program = process.env.ARGO ?? (await (installing ??= outputOf(CONTROL_SCRIPT, ["argo"])));
  // Nothing is inherited, since ARGO_SERVER would lead it elsewhere.
  const env = { PATH: process.env.PATH, KUBECONFIG: testKubeconfig() };
  const attempt = () =>
    outputOf(program.trim(), [...args, "-n", namespace], { env }).catch((error: Error) => {
      if (!error.message.includes("the object has been modified")) throw error;
      return undefined;
    });
  return (await waitFor(`argo ${args[0]} to meet no conflict`, attempt)).trim();
}
