import { installDefinition, ourDefinitions } from "../../kubernetes/install/definitions.ts";
import { systemClock } from "../../runner/system-clock.ts";
import { EXIT } from "../errors.ts";
import { withCluster } from "../kube/connect.ts";
import type { InstallOptions } from "../options.ts";
import { printObject } from "../output.ts";
import { stderr, stdout } from "../terminal.ts";

const FOREIGN_ADVICE =
  "Wakeless works with the definitions that are already there. Write its additions to the format as annotations, " +
  "and give its controller an --instance-id if Argo's controller runs too.";

export async function install(options: InstallOptions): Promise<number> {
  const definitions = ourDefinitions();
  if (options.dryRun) {
    printObject({ apiVersion: "v1", kind: "List", items: definitions }, "yaml");
    return EXIT.success;
  }
  return withCluster(options, async ({ client, context, server }) => {
    stderr.line(`Installing on context ${context} (${server})`, "dim");
    let isShared = false;
    for (const definition of definitions) {
      const outcome = await installDefinition(client, systemClock, definition);
      isShared ||= outcome === "foreign";
      const said = outcome === "foreign" ? "belongs to another installation and was left as it is" : outcome;
      stdout.line(`${definition.metadata.name} ${said}`);
    }
    if (isShared) stderr.line(FOREIGN_ADVICE, "yellow");
    return EXIT.success;
  });
}
