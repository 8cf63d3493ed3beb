// What an attempt owes: which teardown, when, and with what inputs. It is worked out before the attempt begins.
import { extendScope } from "../../../expression/layers.ts";
import type { Teardown } from "../../../model/manifest/schema/template.ts";
import type { EntryOfKind } from "../../../model/run/ledger.ts";
import { podNameOf } from "../../../model/run/pod-name.ts";
import type { Invocation } from "../../context/frame.ts";
import { claimsUsedBy } from "../../scope/claim-use.ts";
import { configMapsIn } from "../../scope/config-maps.ts";
import { firstInputs, readsOutputs, type TeardownCall } from "../../scope/teardown-inputs.ts";
import { resolveTarget, sourcesIn } from "../../scope/templates.ts";
import type { Find } from "../../state/object-reader.ts";
import { deletionOf } from "../../tasks/object-deletion.ts";

/** What `setOwnerReference` comes to where the run can own nothing. */
export const OWNED = "Owned";

export type Obligation = Teardown | typeof OWNED;

export interface Terms {
  /** What goes into the ledger. */
  readonly fields: Pick<EntryOfKind<"Teardown">, "strategy" | "call" | "inputs" | "claims">;
  /** Unset if the step's outputs change nothing. */
  readonly awaitsOutputs?: TeardownCall | undefined;
}

/** A replay takes the fields from the entry that it has. May throw a `TemplateError`. */
export function termsOf(
  invocation: Invocation,
  teardown: Obligation,
  known: Terms["fields"] | undefined,
  find: Find,
): Terms {
  const { frame, place, template, nodeFields } = invocation;
  const { nodes, record, templates } = frame.run;
  const { name: runName, namespace } = record.run.metadata;
  const podName = podNameOf(runName, { ...nodeFields, id: nodes.idFor(place.name) });
  if (typeof teardown === "string") {
    const strategy = teardown === OWNED ? "OnWorkflowDeletion" : "OnWorkflowCompletion";
    return { fields: known ?? { strategy, ...deletionOf(invocation, podName) } };
  }
  const scope = extendScope(invocation.scope, new Map([["pod.name", podName]]));
  const { template: name, templateRef } = known?.call ?? resolveTarget(teardown, scope);
  const sources = sourcesIn(namespace, find);
  const callee = templates.find({ template: name, templateRef }, frame.source, sources);
  const call = {
    maker: template,
    scope,
    arguments: teardown.arguments,
    callee: callee.template,
    globals: frame.globals,
  };
  const within = frame.source && { name: frame.source.name, clusterScope: frame.source.kind !== "WorkflowTemplate" };
  const fields = known ?? {
    strategy: teardown.strategy ?? "OnWorkflowCompletion",
    call: { template: name, templateRef, within },
    inputs: firstInputs(call, configMapsIn(namespace, find)),
    claims: claimsUsedBy(templates.reachableFrom(callee, sources), record.run),
  };
  return { fields, awaitsOutputs: readsOutputs(teardown.arguments) ? call : undefined };
}
