// How a run was started, kept beside it for whoever retries it, resubmits it or cleans up after it.
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { parseJsonAs } from "../../../util/json.ts";
import type { RunEntry } from "../home.ts";
import { replaceFile } from "../json-lines.ts";
import { RUNTIME_NAMES } from "../runtimes/runtime.ts";
import { unlessMissing } from "../system-error.ts";

const setupSchema = z.object({
  runtime: z.enum(RUNTIME_NAMES),
  mixesNetworks: z.boolean().optional(),
  maxPods: z.number().optional(),
  /** The cluster that resource templates may touch. */
  cluster: z
    .object({ context: z.string(), kubeconfig: z.string().optional(), server: z.string(), namespace: z.string() })
    .optional(),
  /** Templates, ConfigMaps and claims. */
  documents: z.array(z.unknown()),
  /** Their values are never kept. */
  secretNames: z.array(z.string()),
});

export type RunSetup = z.infer<typeof setupSchema>;

function pathOf({ folder }: RunEntry): string {
  return join(folder, "setup.json");
}

export function writeSetup(entry: RunEntry, setup: RunSetup): Promise<void> {
  return replaceFile(pathOf(entry), setup);
}

export function removeSetup(entry: RunEntry): Promise<void> {
  return rm(pathOf(entry), { force: true });
}

/** Undefined if it is missing or damaged. */
export async function readSetup(entry: RunEntry): Promise<RunSetup | undefined> {
  return parseJsonAs(setupSchema, await unlessMissing(readFile(pathOf(entry), "utf8")));
}
