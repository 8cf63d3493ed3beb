// What a document asks of the workflow templates in other documents.
import * as z from "zod";
import { append } from "../../../util/lists.ts";
import { checkDocument } from "../check.ts";
import { isDataMap, mapAt, memberAt, replaced } from "../data.ts";
import { Findings } from "../findings.ts";
import { mergeDefaults } from "../merge.ts";
import { describeProblem, isError, type Path, type Problem } from "../problem.ts";
import { checkReferences, inheritedSpec, readTemplateSource } from "../reuse.ts";
import { foldTemplateAdditions } from "../rules/additions.ts";
import { describeSource, everyCall, sourceOf, type SourceRef } from "../rules/imports.ts";
import { allTemplates, Site } from "../rules/sites.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { conformSpec } from "../usage.ts";

interface Located {
  readonly fileName: string;
  readonly value: unknown;
}

interface Source {
  readonly fileName: string;
  readonly namespace: string | undefined;
  /** Undefined if it cannot be read at all. */
  readonly spec: WorkflowSpec | undefined;
  /** What a `workflowTemplateRef` gets of it. */
  readonly inherited: unknown;
  readonly hasErrors: boolean;
}

const identitySchema = z.object({
  kind: z.string(),
  metadata: z.object({ name: z.string().optional(), namespace: z.string().nullish() }),
});

/** The workflow templates among the files that are linted together. */
export class Sources {
  readonly #byName = new Map<string, Source[]>();

  constructor(documents: readonly Located[]) {
    for (const { fileName, value } of documents) {
      const { kind, metadata } = identitySchema.safeParse(value).data ?? {};
      if (kind !== "WorkflowTemplate" && kind !== "ClusterWorkflowTemplate") continue;
      const namespace = (kind === "WorkflowTemplate" && metadata?.namespace) || undefined;
      const read = readTemplateSource(value);
      const source = { spec: read.spec, inherited: inheritedSpec(value, read), hasErrors: read.problems.some(isError) };
      append(this.#byName, `${kind}/${metadata?.name}`, { fileName, namespace, ...source });
    }
  }

  /** A repository may hold a template once for each environment, so the nearest file in a fitting namespace counts. */
  find({ kind, name }: SourceRef, from: Located): Source | undefined {
    const own = identitySchema.safeParse(from.value).data?.metadata.namespace;
    const nearness = ({ fileName }: Source): number => sharedDepth(fileName, from.fileName);
    return this.#byName
      .get(`${kind}/${name}`)
      ?.filter(({ namespace }) => !own || !namespace || namespace === own)
      .sort((a, b) => nearness(b) - nearness(a))[0];
  }
}

function sharedDepth(one: string, other: string): number {
  const others = other.split(/[/\\]/);
  const parting = one.split(/[/\\]/).findIndex((part, index) => part !== others[index]);
  return parting < 0 ? others.length : parting;
}

interface Links {
  readonly problems: Problem[];
  /** The objects that no file holds. They may well be on the cluster, so each is only a warning. */
  readonly absent: string[];
  /** The objects that cannot be used, each with its file. */
  readonly broken: string[];
}

const SPEC_PATHS = new Map<unknown, Path>([
  ["Workflow", ["spec"]],
  ["WorkflowTemplate", ["spec"]],
  ["ClusterWorkflowTemplate", ["spec"]],
  ["CronWorkflow", ["spec", "workflowSpec"]],
]);

/** For a document that has no error of its own. */
export function checkLinks(document: Located, sources: Sources): Links {
  const links: Links = { problems: [], absent: [], broken: [] };
  const { value: object } = document;
  const specPath = isDataMap(object) ? SPEC_PATHS.get(object.kind) : undefined;
  const spec = specPath && specAt(object, specPath);
  if (!isDataMap(object) || !specPath || !spec) return links;

  const isReusable = object.kind !== "Workflow" && object.kind !== "CronWorkflow";
  const refPath = [...specPath, "workflowTemplateRef"];
  const reported = new Set<string>();
  const reportUnusable = ({ kind, name }: SourceRef): void => {
    const source = sources.find({ kind, name }, document);
    const named = describeSource({ kind, name });
    if (reported.has(named)) return;
    reported.add(named);
    const call = everyCall(new Site(spec, specPath)).find(({ site }) => site.value.templateRef?.name === name)?.site;
    const path = call ? [...call.path, "templateRef"] : spec.workflowTemplateRef ? refPath : specPath;
    if (source) links.broken.push(`${named} in ${source.fileName}`);
    else links.absent.push(named);
    links.problems.push(
      source
        ? {
            severity: "error",
            rule: "unknown-template",
            path,
            message: `needs ${named}, which has errors in ${source.fileName}`,
          }
        : {
            severity: "warning",
            rule: "unchecked-reference",
            path,
            message: `${named} is not among these files, so its use is not checked`,
          },
    );
  };
  const find = (kind: SourceRef["kind"], name: string): WorkflowSpec | undefined => {
    const found = sources.find({ kind, name }, document)?.spec;
    if (!found) reportUnusable({ kind, name });
    return found;
  };
  const referencesOf = (whole: WorkflowSpec, isRun: boolean): Problem[] => {
    const parameters = isRun ? new Set(whole.arguments?.parameters?.map(({ name }) => name)) : undefined;
    const problems = checkReferences(whole, find, specPath, { isLint: true, isReusable, parameters });
    // Those are shown in the other file.
    for (const { origin } of problems.filter(isError)) if (origin) reportUnusable(origin.source);
    return problems.filter(({ origin }) => !origin);
  };

  const isRun = !isReusable;
  const baseRef = isRun ? sourceOf(spec.workflowTemplateRef) : undefined;
  const base = baseRef && find(baseRef.kind, baseRef.name) && sources.find(baseRef, document);
  if (!baseRef || !base) {
    const problems = referencesOf(spec, isRun && !spec.workflowTemplateRef);
    return { ...links, problems: [...links.problems, ...problems] };
  }

  const merged = mergeDefaults(
    { ...mapAt(base.inherited), workflowTemplateRef: undefined },
    { ...spec, workflowTemplateRef: undefined },
  );
  const whole = replaced(object, specPath, merged);
  const wholeSpec = specAt(whole, specPath);
  // Each half has had its own warnings, apart from those about an argument that neither gives a value.
  const lacksValue = ({ path }: Problem): boolean =>
    path[specPath.length] === "arguments" && path.length === specPath.length + 3;
  const own = checkDocument(whole).filter((problem) => isError(problem) || lacksValue(problem));
  if (base.hasErrors && own.some(isError)) {
    reportUnusable(baseRef);
    return links;
  }
  const problems = [...own, ...(wholeSpec ? referencesOf(wholeSpec, true) : [])].map((problem): Problem => ({
    ...problem,
    culprit: undefined,
    path: refPath,
    message: `merged with ${describeSource(baseRef)}: ${describeProblem(problem)}`,
  }));
  return { ...links, problems: [...links.problems, ...problems] };
}

function specAt(object: unknown, path: Path): WorkflowSpec | undefined {
  const spec = conformSpec(memberAt(object, ...path), new Findings());
  if (spec) foldTemplateAdditions(allTemplates(new Site(spec)), "warning");
  return spec;
}
