import { CommanderError } from "commander";
import { InvalidInputError, UnavailableError } from "../model/service-errors.ts";
import { messageOf } from "../util/errors.ts";
import { EXIT, exitStatusOf } from "./exit.ts";
import { createProgram } from "./program.ts";
import { heedSignalsAsPid1 } from "./signals.ts";
import { stderr, stdout } from "./terminal/terminal.ts";

function reportFailure(error: unknown): number {
  // Commander has already printed its message, or the help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.success : EXIT.usage;
  if (error instanceof InvalidInputError) stderr.line(error.message);
  else stderr.write(`${stderr.paint("error:", "red")} ${stderr.paint(messageOf(error))}\n`);

  const status = exitStatusOf(error);
  if (status !== EXIT.usage && error instanceof Error && process.env["WAKELESS_DEBUG"]) stderr.line(error.stack ?? "");
  return status;
}

// Such a failure is a bug. Exiting kills a local run's steps, and the next command cleans up after it.
process.on("uncaughtException", (error) => process.exit(reportFailure(error)));
heedSignalsAsPid1();

async function main(): Promise<never> {
  let status: number = EXIT.success;
  try {
    await createProgram(async (work) => {
      status = await work();
    }).parseAsync();
  } catch (error) {
    status = reportFailure(error);
  }
  await stdout.flush();
  if (stdout.failure !== undefined) {
    const lost = new UnavailableError(`cannot write to standard output: ${messageOf(stdout.failure)}`);
    // A signal's status is the higher, and stays.
    status = Math.max(status, reportFailure(lost));
  }
  await stderr.flush();
  // An idle connection or an open standard input must not keep a finished command alive.
  process.exit(status);
}

void main();
