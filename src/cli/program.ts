// The command line: its groups of commands, and what its help ends with.
import packageJson from "../../package.json" with { type: "json" };
import { Command } from "commander";
import { declareAgent } from "./declarations/agent.ts";
import { declareAids } from "./declarations/aids.ts";
import { declareAudit } from "./declarations/audit.ts";
import { declareAbandon, declareChanges, declareDelete } from "./declarations/changing.ts";
import type { Perform } from "./declarations/flags.ts";
import { declareOperating } from "./declarations/operating.ts";
import { declareReading } from "./declarations/reading.ts";
import { declareArchive, declareServer, declareUi } from "./declarations/serving.ts";
import { declareLint, declareRun, declareSubmit } from "./declarations/starting.ts";
import { meansCluster, type ReadingOptions } from "./options.ts";
import { NARRATING_FEEDBACK } from "./progress/feedback.ts";

const FOOTER = `
Exit status:
  0 success, 1 the run failed or a check found something, 2 bad input or usage,
  3 could not do the job, 130 or 143 after a signal

Environment:
  WAKELESS_HOME     where local runs are kept
  WAKELESS_RETAIN   how long an ended local run is kept (default: 7d)
  WAKELESS_CONTEXT  the default for --context
  WAKELESS_ARCHIVE  the default for --archive
  WAKELESS_SERVER_TOKEN
                    the token of a server on this machine, or the one to send for --archive`;

export function createProgram(perform: Perform): Command {
  const program = new Command("wakeless")
    .description("Runs Argo Workflows manifests on this machine or on Kubernetes, and leaves nothing behind.")
    .version(packageJson.version, "-v, --version", "print the version")
    .addHelpText("after", FOOTER)
    .exitOverride();

  // Only a command that concerns local runs may change anything in their home.
  const locally =
    (purpose: "reading" | "changing"): Perform =>
    async (work) => {
      const { RunService } = await import("../service/run-service.ts");
      await new RunService({ backend: "local" }, NARRATING_FEEDBACK).keepHouse({
        leavesTeardowns: purpose === "reading",
      });
      await perform(work);
    };
  let options: ReadingOptions = {};
  program.hook("preAction", (_, command) => void (options = command.opts()));
  const anywhere =
    (purpose: "reading" | "changing"): Perform =>
    (work) =>
      (meansCluster(options) ? perform : locally(purpose))(work);

  program.commandsGroup("Start here:").helpCommand("help [command]", "show a command's flags and examples");
  declareRun(program, locally("changing"));
  declareLint(program, perform);
  declareUi(program, anywhere("reading"));
  program.commandsGroup("See what runs do, and why:");
  declareReading(program, anywhere("reading"));
  program.commandsGroup("Change runs:");
  declareChanges(program, anywhere("changing"));
  // These two keep house themselves.
  declareDelete(program, perform);
  declareAbandon(program, perform);
  program.commandsGroup("On a cluster:");
  declareSubmit(program, perform);
  declareAudit(program, perform);
  declareOperating(program, perform);
  program.commandsGroup("For a team:");
  // It keeps house itself.
  declareServer(program, perform);
  declareArchive(program, perform);
  program.commandsGroup("For your shell and your editor:");
  declareAids(program);
  declareAgent(program);
  return program;
}
