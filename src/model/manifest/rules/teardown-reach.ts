// All that a teardown leads to. It must end by itself, and do its work each time.
import { elide } from "../problem.ts";
import type { Step, Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { strongComponents } from "./graph.ts";
import { callsOfTemplate, describeSource, everyCall, sourceOf, type SourceRef } from "./imports.ts";
import { allTemplates, Site, teardownCallOf } from "./sites.ts";
import { checkTeardownArtifacts } from "./teardown.ts";

type FindImported = (source: SourceRef, name: string) => Template | undefined;
type Call = Site<Pick<Step, "template" | "templateRef" | "inline">>;

interface Vertex {
  readonly index: number;
  readonly site: Site<Template>;
  /** For a template of another object: that object, and the call in this spec that first leads to it. */
  readonly origin?: { readonly source: SourceRef; readonly call: Call };
  readonly callees: Vertex[];
  teardown?: Vertex;
}

/** Without `findImported`, it stops at the edge of this spec. */
export function checkTeardownReach(spec: Site<WorkflowSpec>, findImported?: FindImported): void {
  const vertices = callGraph(spec, findImported);
  const components = strongComponents(vertices.map(({ callees }) => callees.map(({ index }) => index)));
  // A template that several teardowns lead to is reported for the first.
  const seen = new Set<Vertex>();
  for (const { index, site, origin, teardown } of vertices) {
    if (!teardown) continue;
    for (const call of teardownCallOf(site)) checkTeardownArtifacts(call, teardown.site.value);
    if (components[index] === components[teardown.index]) {
      const cycle = `${nameOf(teardown.site)} leads back to ${nameOf(site)}, whose teardown it is`;
      site.at("teardown").under("teardown").error(`teardown cycle detected: ${cycle}`);
    }
    if (teardown.site.value.daemon) {
      site.at("teardown").error(`a teardown must end by itself, but ${nameOf(teardown.site)} is a daemon`);
    }
    const reached = [teardown];
    for (const vertex of reached) {
      if (seen.has(vertex)) continue;
      seen.add(vertex);
      site.at("teardown").under("teardown").error(unfitness(vertex.site));
      for (const callee of vertex.callees) reached.push(callee);
    }
    for (const { message } of origin ? site.findings.problems : []) {
      origin?.call.at("templateRef").error(`in ${describeSource(origin.source)}, ${nameOf(site)}: ${message}`);
    }
  }
}

function unfitness(site: Site<Template>): string | undefined {
  const { memoize, suspend } = site.value;
  if (memoize) return `a teardown cannot use memoize, as ${nameOf(site)} does: a cache hit would remove nothing`;
  if (suspend && !suspend.duration) return `a teardown cannot wait for a person, as ${nameOf(site)} does`;
  return undefined;
}

function nameOf({ value: { name } }: Site<Template>): string {
  return name === undefined ? "an inline template" : `'${elide(name)}'`;
}

/** The spec's templates, and those of other objects that they lead to. */
function callGraph(spec: Site<WorkflowSpec>, findImported: FindImported | undefined): Vertex[] {
  const vertices = new Map<Template, Vertex>();
  const add = (site: Site<Template>, origin?: Vertex["origin"]): Vertex => {
    const vertex = vertices.get(site.value) ?? { index: vertices.size, site, origin, callees: [] };
    vertices.set(site.value, vertex);
    return vertex;
  };
  const own = new Map(spec.value.templates?.map((template) => [template.name, template]));
  const calleeOf = (call: Call, within?: Vertex["origin"]): Vertex | undefined => {
    const { template, templateRef, inline } = call.value;
    const source = templateRef ? sourceOf(templateRef) : within?.source;
    const named = source ? findImported?.(source, templateRef?.template ?? template ?? "") : own.get(template ?? "");
    const callee = inline ?? named;
    return callee && add(new Site(callee), source && { source, call: within?.call ?? call });
  };

  for (const site of allTemplates(spec)) add(site);
  for (const { site } of everyCall(spec)) calleeOf(site);
  // A map's iterator also visits what is added meanwhile.
  for (const vertex of vertices.values()) {
    for (const { site } of callsOfTemplate(vertex.site)) {
      const callee = calleeOf(site, vertex.origin);
      if (callee) vertex.callees.push(callee);
      if (site.value === vertex.site.value.teardown) vertex.teardown = callee;
    }
  }
  return [...vertices.values()];
}
