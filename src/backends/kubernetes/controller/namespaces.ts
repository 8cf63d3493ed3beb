// What the controller needs to know of namespaces: that one is being deleted, and the limit in its label.
import * as z from "zod";
import { hasStatus } from "../../../kube/api-error.ts";
import { Informer, type InformerOptions } from "../../../kube/informer.ts";
import { NAMESPACES } from "../../../kube/resources.ts";
import { LABEL } from "../../../model/keys.ts";
import { messageOf } from "../../../util/errors.ts";
import type { ControllerInputs } from "./run-kind.ts";

const namespaceSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    labels: z.record(z.string(), z.string()).optional(),
    deletionTimestamp: z.string().optional(),
  }),
});

export interface NamespaceHandlers {
  readonly onDeleting: (namespace: string) => void;
  /** Undefined leaves it to `namespaceParallelism`. */
  readonly onLimit: (namespace: string, limit: number | undefined) => void;
  /** The controller may not watch namespaces. Called once, and it keeps trying. */
  readonly onDenied: () => void;
}

export function namespaceInformer(
  { client, clock, log, config }: ControllerInputs,
  { onDeleting, onLimit, onDenied }: NamespaceHandlers,
): Informer {
  const labelled = new Map<string, { readonly uid: string; readonly label: string }>();
  const unlabel = (name: string): void => {
    if (labelled.delete(name)) onLimit(name, undefined);
  };
  const onChanged: InformerOptions["onChanged"] = (object) => {
    const { name, uid, labels, deletionTimestamp } = namespaceSchema.parse(object).metadata;
    if (deletionTimestamp) onDeleting(name);
    const label = labels?.[LABEL.parallelismLimit];
    if (label === undefined) return unlabel(name);
    const isNew = labelled.get(name)?.label !== label;
    labelled.set(name, { uid, label });
    if (!isNew) return;
    // As in the configuration, 0 is no limit.
    if (/^\d+$/.test(label)) onLimit(name, Number(label) || Infinity);
    else log.warn({ namespace: name, label }, `${LABEL.parallelismLimit} is no whole number, and changes nothing`);
  };
  let wasDenied = false;
  return new Informer({
    client,
    clock,
    backoff: config.api.backoff,
    collection: { resource: NAMESPACES, metadataOnly: true },
    selectors: {},
    onChanged,
    onGone: (object) => unlabel(namespaceSchema.parse(object).metadata.name),
    onListed: (uids) => {
      for (const [name, { uid }] of labelled) if (!uids.has(uid)) unlabel(name);
    },
    onError: (error) => {
      if (!hasStatus(error, 403))
        return log.warn({ resource: NAMESPACES.plural, error: messageOf(error) }, "trouble watching");
      if (!wasDenied) onDenied();
      wasDenied = true;
    },
  });
}
