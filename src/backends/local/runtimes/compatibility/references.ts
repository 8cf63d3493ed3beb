// What a workflow takes from other objects, through `workflowTemplateRef` and `templateRef`.
import { OUR_PREFIX } from "../../../../model/keys.ts";
import { memberAt } from "../../../../model/manifest/data.ts";
import type { Path } from "../../../../model/manifest/problem.ts";
import { parseEmbeddedYaml } from "../../../../model/manifest/yaml/read.ts";
import { Part } from "./part.ts";

export interface BorrowedPart {
  readonly kind: "spec" | "template";
  readonly part: Part;
  /** The kind and name of the object that holds it. */
  readonly owner: string;
  /** The field of the workflow that leads to it. */
  readonly reference: Path;
}

export function callsIn(template: Part): Part[] {
  const groups = template.at("steps").items();
  return [...groups.flatMap((group) => group.items()), ...template.at("dag.tasks").items()];
}

/** Only what can be reached: a library may well hold templates that this run has no use for. */
export function borrowedParts(spec: Part, documents: readonly unknown[]): BorrowedPart[] {
  const specs = new Map(
    documents
      .map((document) => new Part(document, []))
      .map((object) => [ownerOf(object.at("kind").value, object.at("metadata.name")), object.at("spec")]),
  );
  const found = new Map<unknown, BorrowedPart>();

  function borrow(owner: string, name: unknown, reference: Path): void {
    const templates = specs.get(owner)?.at("templates").items();
    const part = templates?.find((template) => template.at("name").value === name);
    if (part === undefined || found.has(part.value)) return;
    found.set(part.value, { kind: "template", part, owner, reference });
    for (const call of everyCallIn(part)) follow(call, reference, owner);
  }

  function follow(call: Part, reference: Path | undefined, scope?: string): void {
    const ref = call.at("templateRef");
    if (ref.isSet) borrow(targetOf(ref), ref.at("template").value, reference ?? ref.path);
    else if (scope && reference) borrow(scope, call.at("template").value, reference);
  }

  function followAll(from: Part, reference?: Path): void {
    for (const call of [...hooksOf(from), ...from.at("templates").items().flatMap(everyCallIn)])
      follow(call, reference);
  }

  followAll(spec);
  const base = spec.at("workflowTemplateRef");
  const part = base.isSet ? specs.get(targetOf(base)) : undefined;
  if (part === undefined) return [...found.values()];
  followAll(part, base.path);
  return [{ kind: "spec", part, owner: targetOf(base), reference: base.path }, ...found.values()];
}

function ownerOf(kind: unknown, name: Part): string {
  return `${String(kind)} "${String(name.value)}"`;
}

function targetOf(ref: Part): string {
  return ownerOf(
    ref.at("clusterScope").value === true ? "ClusterWorkflowTemplate" : "WorkflowTemplate",
    ref.at("name"),
  );
}

function hooksOf(holder: Part): Part[] {
  const { value, path } = holder.at("hooks");
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).map(([name, hook]) => new Part(hook, [...path, name]));
}

function teardownOf(template: Part): Part {
  const field = template.at("teardown");
  const path = ["metadata", "annotations", `${OUR_PREFIX}teardown`];
  const annotation = memberAt(template.value, ...path);
  if (field.isSet || typeof annotation !== "string") return field;
  return new Part(memberAt(parseEmbeddedYaml(annotation), "value"), [...template.path, ...path]);
}

function everyCallIn(template: Part): Part[] {
  const steps = callsIn(template).flatMap((call) => [
    call,
    new Part({ template: call.at("onExit").value }, call.path),
    ...hooksOf(call),
    ...everyCallIn(call.at("inline")),
  ]);
  return [...steps, teardownOf(template)];
}
