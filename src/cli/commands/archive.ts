// `archive import`.
import { UsageError } from "../../model/service-errors.ts";
import { importFromArgo } from "../../service/archive.ts";
import { counted } from "../../util/words.ts";
import { EXIT } from "../exit.ts";
import type { ImportFlags } from "../options.ts";
import { printRemark } from "../terminal/feedback.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

export async function importArchive({ from: url, archive, ...wanted }: ImportFlags): Promise<number> {
  if (archive === undefined) throw new UsageError("name Wakeless's database with --archive, or in WAKELESS_ARCHIVE");
  const { imported, present, unreadable } = await importFromArgo({ url, ...wanted }, archive, printRemark);
  stdout.line(`Imported ${counted(imported, "run")}; ${present} there already, ${unreadable} unreadable.`);
  if (imported + present + unreadable === 0) {
    stderr.line(
      "Argo's tables have no such run. Are --cluster-name and --instance-id those of its configuration?",
      "yellow",
    );
  }
  return unreadable > 0 ? EXIT.failed : EXIT.success;
}
