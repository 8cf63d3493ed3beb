import { type Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_MAX_FIXES, DEFAULT_MIN_AGE_MS, isRuleName, type RuleName, RULES } from "../../model/audit.ts";
import { UsageError } from "../../model/service-errors.ts";
import type { AuditFlags } from "../options.ts";
import { examples, outputFlag, type Perform, readAge, readCount, readNonEmpty, withClusterFlags } from "./flags.ts";

const ONLY_WITH_FIX = { yes: "--yes", max: "--max", backupDir: "--backup-dir", settleIn: "--settle-in" };

export function declareAudit(program: Command, perform: Perform): void {
  const command = program
    .command("audit")
    .description("find what Argo, Flyte, Korifi, Jobs and Wakeless have left on a cluster; only reads, unless --fix")
    .addOption(new Option("-A, --all-namespaces", "look in every namespace").conflicts("namespace"))
    .option("-l, --selector <labels>", "report only objects with these labels", readNonEmpty)
    .addOption(
      new Option("--min-age <age>", "how long ago an owner must have ended, or a deletion begun")
        .argParser((text) => (text === "0" ? 0 : readAge(text)))
        .default(DEFAULT_MIN_AGE_MS, "10m"),
    )
    .option("--rule <name>", "report, and fix, only this rule (repeatable, or with commas)", readRules)
    .option("--match <text>", "report, and fix, only what has this in its rule, kind or NAMESPACE/NAME", readNonEmpty)
    .addOption(outputFlag("the report"))
    .optionsGroup("Fixing:")
    .option("--fix", "show a plan, ask, and remove the leaks")
    .option("-y, --yes", "do not ask; needs --rule")
    .option("--max <count>", "change at most this many objects", readCount, DEFAULT_MAX_FIXES)
    .option(
      "--settle-in <namespace>",
      "where debts are settled (default: the namespace that each was in)",
      readNonEmpty,
    )
    .option("--backup-dir <folder>", "where each object is saved first (default: under WAKELESS_HOME)", readNonEmpty);
  const rules = Object.entries(RULES).map(
    ([name, { title, severity }]) => `  ${name.padEnd(23)}${title}${severity === "advice" ? " (advice)" : ""}`,
  );
  withClusterFlags(command)
    .addHelpText("after", `\nRules:\n${rules.join("\n")}`)
    .addHelpText("after", examples("audit -A", "audit -n ci --fix", "audit -A --fix --rule live-pod --yes"))
    .action((flags: AuditFlags) => {
      for (const [key, flag] of Object.entries(ONLY_WITH_FIX)) {
        if (!flags.fix && command.getOptionValueSource(key) === "cli") throw new UsageError(`${flag} needs --fix`);
      }
      if (flags.yes && !flags.rule) throw new UsageError("--yes needs --rule, to say what may be removed unasked");
      return perform(async () => (await import("../commands/audit.ts")).audit(flags));
    });
}

function readRules(text: string, earlier: readonly RuleName[] = []): RuleName[] {
  const names = text.split(",");
  if (!names.every(isRuleName)) throw new InvalidArgumentError(`The rules are ${Object.keys(RULES).join(", ")}.`);
  return [...earlier, ...names];
}
