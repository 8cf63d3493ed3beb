// The reconciler's own troubles, such as a full disk. It tries again without end, and each is said once.
import type { DriveOptions } from "../../backends/local/owned-run.ts";
import { messageOf } from "../../util/errors.ts";
import type { Report } from "../remarks.ts";

export function troubleReporters(report: Report): Pick<DriveOptions, "log" | "onEvent"> {
  const said = new Set<string>();
  const warnOnce = (message: string): void => {
    if (!said.has(message)) report({ severity: "warning", message });
    said.add(message);
  };
  const warn = (fields: object, message: string): void => {
    const cause = "error" in fields ? fields.error : "err" in fields ? fields.err : undefined;
    warnOnce(cause === undefined ? message : `${message}: ${messageOf(cause)}`);
  };
  return {
    log: { info: () => {}, warn, error: warn },
    // How the workflow itself ends is in its outcome.
    onEvent: ({ type, reason, message }) => {
      if (type === "Warning" && !reason.startsWith("Workflow")) warnOnce(message);
    },
  };
}
