import type { ShowOptions } from "../options.ts";
import { findRun } from "../reading/find.ts";
import { openReader } from "../reading/open-source.ts";
import { watchRun } from "../reading/watch-run.ts";

export async function watch(reference: string, options: ShowOptions): Promise<number> {
  const source = await openReader(options);
  return watchRun(source, (await findRun(source, reference)).name, options.output);
}
