// For each string field of the schema, a workflow with a tag there must do just what one with the tag's value does.
import { describe, expect, it } from "vitest";
import * as z from "zod";
import { checkWorkflow } from "../../src/model/manifest/check.ts";
import { isDataList, isDataMap } from "../../src/model/manifest/data.ts";
import { describeProblem, isError } from "../../src/model/manifest/problem.ts";
import { type Layout, layoutOf, type Schema } from "../../src/model/manifest/schema/layout.ts";
import { templateSchema } from "../../src/model/manifest/schema/template.ts";
import { workflowSpecSchema } from "../../src/model/manifest/schema/workflow.ts";
import { groupBy } from "../../src/util/lists.ts";
import { shell, workflow } from "../support/workflows.ts";
import { configMap } from "./builders.ts";
import { Stage } from "./stage.ts";

const TAG = "{{workflow.parameters.generated}}";

/** Argo reads these before it replaces anything. So it does a field that has a fixed list of values. */
const READ_AS_WRITTEN =
  /^(template\.name|template\.inputs\.\w+\.\*\.name|spec\.arguments\.\w+\.\*\.name|spec\.workflowTemplateRef\..*)$/;
/** Each is a template or a call, whose fields are met elsewhere. */
const MET_ELSEWHERE = /^spec\.(templates|templateDefaults)$|\.(inline|teardown)$|\.(?:hooks\.\*|tasks\.\*)\.arguments$/;
/** What a field of these types does depends on where it stands. */
const READ_IN_PLACE =
  /\.(arguments|inputs|outputs|valueFrom|templateRef|(parameters|artifacts|hooks)\.\*|s3|configMapKeyRef)$/;
/** No value is valid there. */
const NEVER_VALID =
  /\.(hdfs|artifacts\.\*\.plugin|database|executorPlugins)\b|(archiveLocation|artifactPaths|artifact)\.plugin|(outputs\.artifacts\.\*|archiveLocation)\.(git|raw)|(puts\.artifacts\.\*|\.artifact|Paths)\.from|valueFrom\.event|(\.container|\.script|containers\.\*)\.restartPolicyRules|(inputs|arguments)\.parameters\.\*\.valueFrom\.(path|parameter|expression|jsonPath|jqFilter)|outputs\.parameters\.\*\.valueFrom\.configMapKeyRef/;

/** The first that fits a field's path gives its value. */
const VALUES: [RegExp, string][] = [
  [/(\.template|\.onExit|^spec\.entrypoint)$/, "work"],
  [/\.(depends|dependencies\.\*|target)$/, "first"],
  [/Duration$|\.(duration|cap|timeout|pendingTimeout|maxAge|startGracePeriod)$/, "30s"],
  [/\.(limit|factor|retries|count|start|end|activeDeadlineSeconds|buckets\.\*|sizeLimit|divisor)$/, "2"],
  [/\.(limits|requests)\.\*$|(gauge|counter|histogram)\.value$/, "2"],
  [/labelsFrom\.\*\.expression$/, "'word'"],
  [/resource\.(success|failure)Condition$/, "status.phase == Done"],
  [/\.(when|expression|successCondition)$/, "1 == 1"],
  [/\.podSpecPatch$/, '{"hostname": "word"}'],
  [/\.withParam$/, "[1]"],
  [/\.format$/, "%02d"],
  [/\.(url|repo)$/, "https://example.com/word"],
  [/\.(path|mountPath)$/, "/word"],
  [/\.action$/, "create"],
  [/\.restartPolicy$/, "Never"],
  [/\.mergeStrategy$/, "merge"],
  [/\.manifest$/, "kind: Word"],
  [/\.flags\.\*$/, "--validate=false"],
  [/\.jsonPath$/, "{.word}"],
  [/\.operation$/, "Add"],
  [/\.operator$/, "In"],
  [/\.addressingStyle$/, "path"],
  [/\.containerName$/, "main"],
  [/\.from$/, "given"],
  [/\.fromExpression$/, "inputs.artifacts.given"],
  [/./, "word"],
];

const image = { image: "busybox", command: ["true"] };
const raw = { data: "word" };
const first = { name: "first", template: "work" };
const resource = { action: "create", manifest: "kind: Word" };
const grouped = { container: undefined, steps: [[first]] };
const mounting = { container: { volumeMounts: [{ name: "word", mountPath: "/mounted" }] } };

/** What a field needs beside it to be valid and to have an effect. Each that fits is added to the map at that path. */
const SURROUNDINGS: [RegExp, object][] = [
  [/^template\.(container|script|(initContainers|sidecars|containerSet\.containers)\.\*)$/, image],
  [/^template\.containerSet$/, { containers: [{ name: "word", ...image }] }],
  [/containerSet\.retryStrategy$/, { retries: 1 }],
  [/^template\.resource$/, resource],
  [/^template\.data$/, { source: { artifactPaths: { s3: { key: "word" } } } }],
  [/^template\.(steps\.\*|dag\.tasks)\.\*$/, { template: "work" }],
  [/^template\.dag$/, { tasks: [{ name: "word", template: "work" }] }],
  [/\.hooks\.\*$/, { template: "work", expression: "true" }],
  [/\.templateRef$/, { name: "word", template: "work" }],
  [/\.withSequence$/, { count: 1 }],
  [/\.parameters\.\*$/, { value: "word" }],
  [/(inputs|arguments)\.parameters\.\*\.valueFrom$/, { configMapKeyRef: { name: "word", key: "word" } }],
  [/outputs\.parameters\.\*\.valueFrom$/, { path: "/word" }],
  [/\.artifacts\.\*$|\.artifact$/, { name: "word" }],
  [/(inputs|outputs)\.artifacts\.\*$/, { path: "/word" }],
  [/(inputs|arguments)\.artifacts\.\*$|\.artifactPaths$/, { s3: { key: "word" } }],
  [/\.s3$/, { key: "word" }],
  [/\.(configMapKeyRef|secretKeyRef|mutex|mutexes\.\*|cache\.configMap)$/, { name: "word" }],
  [/\.(semaphore|semaphores\.\*)$/, { configMapKeyRef: { name: "word", key: "word" } }],
  [/\.memoize$/, { cache: { configMap: { name: "cache" } } }],
  [/\.prometheus\.\*$/, { help: "word", counter: { value: "1" } }],
  [/\.(gauge|histogram)$/, { value: "1" }],
  [/\.matchExpressions\.\*$/, { values: ["word"] }],
  [/\.onExitCodes$/, { values: [1] }],
  [/^spec\.podGC$/, { strategy: "OnPodCompletion" }],
  [/^spec\.artifactRepositoryRef$/, { configMap: "word", key: "repository" }],
  [/^spec\.volumeClaimTemplates\.\*$/, { metadata: { name: "claim" } }],
  [/^spec\.volumeClaimTemplates\.\*\.metadata$/, { name: "claim" }],
];

/** A field displaces what its surroundings would have of the same group. */
const RIVALS = [
  ["template", "templateRef"],
  ["value", "valueFrom"],
  ["count", "end"],
  ["manifest", "manifestFrom"],
  ["gauge", "counter", "histogram"],
  ["s3", "http", "git", "raw", "from", "fromExpression"],
  ["path", "parameter", "expression", "jsonPath", "jqFilter"],
  ["container", "script", "containerSet", "resource", "data", "suspend", "http", "plugin", "steps", "dag"],
];

/** What the template must be for a field to be valid or to be read. */
const HOSTS: [RegExp, object][] = [
  [/outputs\.parameters\.\*\.valueFrom\.(parameter|expression)$/, grouped],
  [/outputs\.parameters\.\*\.valueFrom\.(jsonPath|jqFilter)$/, { container: undefined, resource }],
  [/\.manifestFrom\./, { inputs: { artifacts: [{ name: "word", path: "/word", raw }] } }],
  [/^template\.steps\..*\.from(Expression)?$/, { inputs: { artifacts: [{ name: "given", raw }] } }],
  [/^(template|spec)\.volumes\./, { container: { ...image, ...mounting.container } }],
  [/\.volume(Mounts|Devices)\./, { volumes: [{ name: "word", emptyDir: {} }] }],
];

const valueAt = (path: string): string => VALUES.find(([pattern]) => pattern.test(path))![1];
const fitting = (table: [RegExp, object][], path: string): object =>
  Object.assign({}, ...table.filter(([pattern]) => pattern.test(path)).map(([, fields]) => fields));

function without(surroundings: object, key: string): object {
  const rivals = RIVALS.filter((group) => group.includes(key)).flat();
  return Object.fromEntries(Object.entries(surroundings).filter(([other]) => !rivals.includes(other)));
}

/** The least that fits the schema. */
function least(schema: Schema, path: string): unknown {
  const layout = layoutOf(schema);
  if (layout.kind === "list") return [least(layout.entry, `${path}.*`)];
  if (layout.kind === "map") return {};
  if (layout.kind === "object") {
    const required = [...layout.fields].filter(([, field]) => !z.safeParse(field, undefined).success);
    const fields = required.map(([key, field]) => [key, least(field, `${path}.${key}`)]);
    return { ...Object.fromEntries(fields), ...fitting(SURROUNDINGS, path) };
  }
  if (layout.kind === "leaf" && layout.schema instanceof z.ZodEnum) return layout.schema.options[0];
  return z.safeParse(schema, "text").success ? valueAt(path) : 1;
}

interface Field {
  readonly path: string;
  /** What the search began at, with this text in the field. */
  readonly holding: (text: string) => unknown;
}

/** A map's keys are fields too. A type that several fields share is searched below the first of them. */
function* fieldsOf(schema: Schema, path: string, seen: Set<Layout>): Generator<Field> {
  const layout = layoutOf(schema);
  const within = function* (inner: Schema, key: string, wrap: (value: unknown) => unknown): Generator<Field> {
    for (const field of fieldsOf(inner, `${path}.${key}`, seen))
      yield { path: field.path, holding: (text) => wrap(field.holding(text)) };
  };
  if (MET_ELSEWHERE.test(path) || READ_AS_WRITTEN.test(path) || NEVER_VALID.test(path)) return;
  if (layout.kind === "leaf") {
    const holding = (text: string): string => (path.endsWith(".from") ? `{{inputs.artifacts.${text}}}` : text);
    if (z.safeParse(schema, TAG).success) yield { path, holding };
  } else if (layout.kind !== "object") {
    yield* within(layout.entry, "*", (value) => (layout.kind === "list" ? [value] : { word: value }));
    const entry = least(layout.entry, `${path}.*`);
    const isNamed = /\.(hooks|plugin)$/.test(path);
    if (layout.kind === "map" && !isNamed) yield { path: `${path}.KEY`, holding: (text) => ({ [text]: entry }) };
  } else if (!seen.has(layout) || READ_IN_PLACE.test(path)) {
    seen.add(layout);
    const rest = least(schema, path) as object;
    for (const [key, field] of layout.fields)
      yield* within(field, key, (value) => ({ ...without(rest, key), [key]: value }));
  }
}

function workflowWith({ path, holding }: Field, text: string) {
  const held = holding(text) as Record<string, unknown>;
  const [holder, key = ""] = path.split(".");
  const own: Record<string, unknown> = holder === "template" ? held : {};
  const main: Record<string, unknown> = { ...without({ container: image }, key), ...fitting(HOSTS, path), ...own };
  // Something to depend on.
  for (const list of [main["dag"], main["containerSet"]].filter(isDataMap).flatMap(Object.values).filter(isDataList)) {
    const isMember = (each: unknown): boolean => isDataMap(each) && ("template" in each || "image" in each);
    if (list.length === 1 && isMember(list[0])) list.push(key === "dag" ? first : { name: "first", ...image });
  }
  const spec: Record<string, unknown> = holder === "spec" ? held : {};
  const args = (spec["arguments"] ?? {}) as { parameters?: object[] };
  const parameters = [...(args.parameters ?? []), { name: "generated", value: valueAt(path) }];
  return workflow([{ ...main, name: "main" }, work], { ...spec, arguments: { ...args, parameters } }, { name: "wf" });
}

const inputs = {
  parameters: [{ name: "word", default: "" }],
  artifacts: [{ name: "word", path: "/in", optional: true }],
};
const work = shell("work", "{{inputs.parameters.word}}", { inputs });
const s3 = { bucket: "word", endpoint: "example.com" };
const repository = JSON.stringify({ s3: { ...s3, bucket: "chosen" } });
const options = {
  objects: [
    configMap("word", { word: repository, repository }, "Parameter"),
    { kind: "WorkflowTemplate", metadata: { name: "word" }, spec: { templates: [work] } },
  ],
  settings: { artifactRepository: { s3 } },
  plugin: () => ({ phase: "Succeeded" }) as never,
  behave: () => ({ files: { "/word": "word" } }),
};

/** All that a run does which can be seen from outside. */
function effectsOf(manifest: { spec: unknown }): unknown {
  const actions: Record<string, unknown> = {};
  const stage: Stage = new Stage(manifest, {
    ...options,
    refuse: (action, second) => {
      if (action.type === "create") actions[`create ${action.manifest.metadata.name}`] = action.manifest;
      if (action.type === "delete") actions[`delete ${action.child.metadata.name}`] = second;
      return undefined;
    },
  });
  const { run, measurements, caches } = stage.finish();
  const { phase, message, nodes = {}, outputs, artifactRepositoryRef } = run.status ?? {};
  const steps = Object.fromEntries(
    Object.values(nodes).map((node) => [node.name, [node.phase, node.message, node.outputs]]),
  );
  const { labels, annotations } = run.metadata;
  const shown = Object.entries({ ...labels, ...annotations }).filter(([key]) => !key.startsWith("wakeless.dev/"));
  return { phase, message, steps, outputs, artifactRepositoryRef, shown, actions, measurements, caches };
}

describe.each([
  ["spec", workflowSpecSchema],
  ["template", templateSchema],
])("a tag in a %s", (holder, schema) => {
  const groups = groupBy([...fieldsOf(schema, holder, new Set())], ({ path }) => path.split(".")[1]);

  it.each([...groups])("works in all of %s", (_, fields) => {
    for (const field of fields) {
      const plain = structuredClone(workflowWith(field, valueAt(field.path)));
      const errors = checkWorkflow(plain).problems.filter(isError).map(describeProblem);
      expect.soft(errors, `${field.path} without a tag`).toEqual([]);
      if (errors.length > 0) continue;
      expect.soft(effectsOf(structuredClone(workflowWith(field, TAG))), field.path).toEqual(effectsOf(plain));
    }
  });
});
