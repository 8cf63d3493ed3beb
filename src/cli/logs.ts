// Where a process that runs for long says what goes on.
import { messageOf } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import { printRemark } from "./terminal/feedback.ts";

function warn(fields: object, message: string): void {
  const details = Object.values(fields).map(messageOf).join(" ");
  printRemark({ severity: "warning", message: details ? `${message}: ${details}` : message });
}

export const TERMINAL_LOG: Logger = { info: () => {}, warn, error: warn };

export async function jsonLog(level: "info" | "warn" | "error", destination: NodeJS.WriteStream): Promise<Logger> {
  const { pino } = await import("pino");
  const formatters = { level: (name: string): object => ({ level: name }) };
  const log: Logger = pino(
    { level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters },
    destination,
  );
  return log;
}
