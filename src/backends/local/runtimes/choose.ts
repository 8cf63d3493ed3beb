import { messageOf } from "../../../util/errors.ts";
import { type Runtime, type RuntimeChoice, type RuntimeName, RuntimeUnavailableError } from "./runtime.ts";

/** Each rejects with the reason why it does not work here. Only the one that is tried is loaded. */
const OPENERS: Record<RuntimeName, (home?: string) => Promise<Runtime>> = {
  container: async () => (await import("./container/container.ts")).containerRuntime(),
  sandbox: async (home) => (await import("./sandbox/sandbox.ts")).sandboxRuntime(home),
  host: async () => (await import("./host/host.ts")).hostRuntime(),
};

const HOST_ADVICE = "--runtime host runs the steps as plain processes on this machine, with no isolation.";
const CI_ADVICE =
  "CI is set, so steps run only in their images unless you ask for this machine's programs " +
  "with --runtime sandbox or --runtime host.";

/** `home` is where the run is kept, if not in the usual place. */
export async function chooseRuntime(choice: RuntimeChoice, home?: string): Promise<Runtime> {
  const isCi = !["", "0", "false"].includes(process.env.CI?.toLowerCase() ?? "");
  const automatic: RuntimeName[] = isCi ? ["container"] : ["container", "sandbox"];
  const reasons: string[] = [];
  for (const name of choice === "auto" ? automatic : [choice]) {
    try {
      return await OPENERS[name](home);
    } catch (error) {
      reasons.push(`The ${name} runtime does not work here: ${messageOf(error)}`);
    }
  }
  throw new RuntimeUnavailableError([...reasons, choice === "auto" && isCi ? CI_ADVICE : HOST_ADVICE].join("\n"));
}
