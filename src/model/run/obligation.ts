// An open entry of a ledger, with all that a person needs in order to remove its thing by hand.
import { groupBy } from "../../util/lists.ts";
import { counted } from "../../util/words.ts";
import { addressOf, keyOf } from "../children/address.ts";
import { LABEL } from "../keys.ts";
import { exactTime } from "../time.ts";
import { NOUNS } from "./cleanup-report.ts";
import { isClosed, type LedgerEntry, type LedgerKind, type LedgerState, type ObjectDeletion } from "./ledger.ts";

const OUTSIDE_KINDS: readonly LedgerKind[] = ["Teardown", "Artifact", "PluginTask"];

export interface Obligation {
  readonly kind: LedgerKind;
  /** For an artifact, its whole key. */
  readonly name: string;
  readonly state: LedgerState;
  /** As RFC 3339. */
  readonly since: string;
  readonly reason?: string | undefined;
  /** Of an artifact. */
  readonly store?: { readonly endpoint?: string | undefined; readonly bucket?: string | undefined } | undefined;
  /** What a teardown runs, as `NAME` or `OBJECT/NAME`, or the plugin of a task. */
  readonly template?: string | undefined;
  readonly arguments?: Readonly<Record<string, string>> | undefined;
}

/** Whether it stands for something that no deletion in Kubernetes removes. */
export function isOwedOutside(entry: LedgerEntry): boolean {
  return !isClosed(entry) && OUTSIDE_KINDS.includes(entry.kind);
}

export function obligationOf(entry: LedgerEntry): Obligation {
  const { kind, name, state, reason } = entry;
  return { kind, name, state, since: exactTime(entry.since), reason, ...particularsOf(entry) };
}

function particularsOf(entry: LedgerEntry): Pick<Obligation, "store" | "template" | "arguments"> {
  if (entry.kind === "Artifact") {
    const address = entry.store && addressOf(entry.store);
    return { store: address && { endpoint: address.endpoint || undefined, bucket: address.bucket || undefined } };
  }
  if (entry.kind === "PluginTask") return { template: entry.plugin, arguments: { ...entry.inputs, id: entry.id } };
  if (entry.kind !== "Teardown") return {};
  const { template, templateRef, deletion } = entry.call;
  if (deletion) return { template: "Delete", arguments: targetOf(deletion) };
  const { parameters = [], artifacts = [] } = entry.inputs ?? {};
  const values = [
    ...parameters.map(({ name, value = "" }) => [name, value] as const),
    ...artifacts.map((artifact) => [artifact.name, keyOf(artifact) ?? "(an artifact)"] as const),
  ];
  return {
    template: templateRef ? `${templateRef.name}/${templateRef.template}` : template,
    arguments: Object.fromEntries(values),
  };
}

/** Never the manifest, which may be that of a Secret. */
function targetOf({ objects, mark }: ObjectDeletion): Record<string, string> {
  if (!objects) return { selector: `${LABEL.madeBy}=${mark}` };
  const names = objects.map(
    ({ kind, metadata: { namespace, name } }) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`,
  );
  return { objects: names.join(", ") };
}

/** `teardown make-db: drop-db with db="ci-7"` */
export function describeObligation({ kind, name, store, template, arguments: values = {} }: Obligation): string {
  const args = Object.entries(values).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const place = store ? ` in bucket ${store.bucket} at ${store.endpoint ?? "AWS"}` : "";
  const call = template === undefined ? "" : `: ${template}${args.length > 0 ? ` with ${args.join(", ")}` : ""}`;
  return `${NOUNS[kind]} ${name}${place}${call}`;
}

/** `1 teardown, 3 artifacts` */
export function countByKind(entries: Iterable<{ readonly kind: LedgerKind }>): string {
  const groups = groupBy(entries, ({ kind }) => kind);
  return Array.from(groups, ([kind, { length }]) => counted(length, NOUNS[kind])).join(", ");
}
