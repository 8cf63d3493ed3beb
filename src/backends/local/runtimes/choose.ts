import { messageOf } from "../../../util/errors.ts";
import {
  type Runtime,
  type RuntimeChoice,
  type RuntimeName,
  type RuntimeOptions,
  RuntimeUnavailableError,
} from "./runtime.ts";

/** Each rejects with the reason why it does not work here. Only the one that is tried is loaded. */
const OPENERS: Record<RuntimeName, (options: RuntimeOptions) => Promise<Runtime>> = {
  container: async () => (await import("./container/container.ts")).containerRuntime(),
  sandbox: async (options) => (await import("./sandbox/sandbox.ts")).sandboxRuntime(options),
  host: async () => (await import("./host/host.ts")).hostRuntime(),
};

const HOST_ADVICE = "--runtime host runs the steps as plain processes on this machine, with no isolation.";
const CI_ADVICE =
  "CI is set, so steps run only in their images unless you ask for this machine's programs " +
  "with --runtime sandbox or --runtime host.";

export async function chooseRuntime(choice: RuntimeChoice, options: RuntimeOptions = {}): Promise<Runtime> {
  const isCi = !["", "0", "false"].includes(process.env.CI?.toLowerCase() ?? "");
  const automatic: RuntimeName[] = isCi ? ["container"] : ["container", "sandbox"];
  const reasons: string[] = [];
  for (const name of choice === "auto" ? automatic : [choice]) {
    try {
      return await OPENERS[name](options);
    } catch (error) {
      reasons.push(`The ${name} runtime does not work here: ${messageOf(error)}`);
    }
  }
  throw new RuntimeUnavailableError([...reasons, choice === "auto" && isCi ? CI_ADVICE : HOST_ADVICE].join("\n"));
}
