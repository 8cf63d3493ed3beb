// What a run owes. An entry is stored before its thing can do anything, says how to remove it, and is closed only on
// evidence. Times are in milliseconds since the epoch.
import * as z from "zod";
import { madeObjectsSchema } from "../children/executor-task.ts";
import { artifactLocationSchema, artifactSchema } from "../manifest/schema/artifacts.ts";
import { flag, text, texts } from "../manifest/schema/fields.ts";
import { teardownStrategySchema, templateRef, templateSchema } from "../manifest/schema/template.ts";
import { nodeSchema, valuesSchema } from "./node-schema.ts";

const standing = {
  /** For people, and for `wakeless abandon`. */
  name: z.string(),
  /** `retained` lasts until the run is deleted. `gone` and `abandoned` are final. */
  state: z.enum(["owed", "retained", "blocked", "gone", "abandoned"]),
  /** When it came into that state. */
  since: z.number(),
  /** The policy that retains it, the last error, or why it was given up. */
  reason: text,
};

const childSchema = z.object({
  ...standing,
  kind: z.enum(["Pod", "PersistentVolumeClaim", "PodDisruptionBudget"]),
  /** Unset until the object has been seen. */
  uid: text,
});

/** How to delete what an attempt of a resource template made. Its tags have been replaced, and are not looked for again. */
const objectDeletionSchema = z.object({
  mark: z.string(),
  manifest: text,
  flags: texts,
  /** In place of a manifest: the name of an input artifact. */
  manifestFrom: text,
  /** The fields of the template that give its pod an account and a place. */
  pod: templateSchema,
  /** Set if the attempt has said what it made. */
  objects: madeObjectsSchema.optional(),
});

/** It has the name of the step that owes it. */
const teardownSchema = z.object({
  ...standing,
  kind: z.literal("Teardown"),
  /** The name of the attempt's node, and the generation of the run that it was made in. */
  attempt: z.string(),
  generation: z.string(),
  strategy: teardownStrategySchema,
  /** What to run. `within` is the object in which a plain name is looked up. */
  call: z.object({ template: text, templateRef, deletion: objectDeletionSchema.optional(), within: templateRef }),
  inputs: valuesSchema.optional(),
  /** The claims that it may mount. */
  claims: texts,
  /** Above that of every step that this one may have built on. The highest go first. */
  rank: z.int(),
  /** Its attempt has ended, so its inputs are final. */
  isConcluded: flag,
  /** Its time has come, which no retry of the run takes back. */
  isDue: flag,
  /** The run's phase at that time. */
  outcome: text,
  /** The run's parameters as they were for its step, where a retry has changed them since. */
  formerParameters: valuesSchema.shape.parameters,
  /** Set while it is blocked only because it comes after this teardown, by its name. */
  waitsFor: text,
  /** The try that is under way, or else the last. */
  run: z
    .object({
      index: z.int(),
      nodes: z.record(z.string(), nodeSchema),
      /** Why the last try failed. It stands through the next. */
      failure: text,
      /** Set once this try has failed. */
      retryAt: z.number().optional(),
    })
    .optional(),
});

/** It has the name of its key in the store. One that no `artifactGC` covers is not owed, and has no entry. */
const storedObjectSchema = z.object({
  ...standing,
  kind: z.literal("Artifact"),
  /** Complete, and with no key. */
  store: artifactLocationSchema.optional(),
  /** In place of a store. */
  whyUndeletable: text,
  /** It may be a directory that was not archived. */
  isTree: flag,
  /** The artifact's own. The run's may be edited, and gives what this leaves out. */
  artifactGC: artifactSchema.shape.artifactGC,
  /** The UID of the only pod that may have stored it, until that has told of doing so. */
  expectedFrom: text,
});

/** It has the name of its node. */
const pluginTaskSchema = z.object({
  ...standing,
  kind: z.literal("PluginTask"),
  plugin: z.string(),
  id: z.string(),
  config: z.unknown().optional(),
  inputs: z.record(z.string(), z.string()),
  /** What its plugin is to be asked for. Unset while its step goes on. */
  next: z.enum(["abort", "finalize"]).optional(),
  /** Its run is being ended by force, and does not wait for a plugin that is missing. */
  mayGiveUp: flag,
});

/** It has the name of its run, and is `gone` once the row is written. */
const archiveRowSchema = z.object({
  ...standing,
  kind: z.literal("Archive"),
  /** Tells the end that the row is for from the run's other ends. */
  ending: z.string(),
});

export const ledgerEntrySchema = z.discriminatedUnion("kind", [
  childSchema,
  teardownSchema,
  storedObjectSchema,
  pluginTaskSchema,
  archiveRowSchema,
]);

export const ledgerFields = {
  /** By keys that begin with the kind and a slash, which no node's ID has. */
  ledger: z.record(z.string(), ledgerEntrySchema).optional(),
};

export type LedgerEntry = Readonly<z.infer<typeof ledgerEntrySchema>>;
export type ObjectDeletion = z.infer<typeof objectDeletionSchema>;
export type LedgerKind = LedgerEntry["kind"];
export type LedgerState = LedgerEntry["state"];
export type EntryOfKind<Kind extends LedgerKind> = LedgerEntry & { readonly kind: Kind };

export function openTeardownsIn(ledger: Readonly<Record<string, LedgerEntry>> = {}): EntryOfKind<"Teardown">[] {
  return Object.values(ledger).filter(
    (entry): entry is EntryOfKind<"Teardown"> => entry.kind === "Teardown" && !isClosed(entry),
  );
}

export function isClosed({ state }: LedgerEntry): boolean {
  return state === "gone" || state === "abandoned";
}

/** Blocked, and not just because another entry is. */
export function hasOwnFailure(entry: LedgerEntry): boolean {
  return entry.state === "blocked" && !(entry.kind === "Teardown" && entry.waitsFor !== undefined);
}

/** How many things of each kind stay until the run is deleted. Undefined if none do. */
export function countRetained(entries: Iterable<LedgerEntry>): Record<string, number> | undefined {
  let counts: Record<string, number> | undefined;
  for (const entry of entries) {
    if (entry.state === "retained" && !isClosed(entry)) (counts ??= {})[entry.kind] = (counts[entry.kind] ?? 0) + 1;
  }
  return counts;
}

export function isChildEntry(entry: LedgerEntry): entry is EntryOfKind<z.infer<typeof childSchema>["kind"]> {
  return entry.kind === "Pod" || entry.kind === "PersistentVolumeClaim" || entry.kind === "PodDisruptionBudget";
}
