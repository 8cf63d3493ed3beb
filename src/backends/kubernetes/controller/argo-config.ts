// Argo's `workflow-controller-configmap`, as our own configuration. Each key works, or is named as having no effect.
import { type DataMap, isDataList, isDataMap, mapAt } from "../../../model/manifest/data.ts";
import type { Findings } from "../../../model/manifest/findings.ts";
import type { Path } from "../../../model/manifest/problem.ts";
import { parseEmbeddedYaml } from "../../../model/manifest/yaml/read.ts";
import { linkSchema } from "../../../model/run/evaluated.ts";

/** It holds all settings as one document. */
const WHOLE_KEY = "config";

const METRICS = "`--listen` serves metrics, without TLS";
const ARGOS_UI = "it is a setting of Argo's own UI";
const OWN_PODS = "it is about Argo's own containers, which Wakeless does not run";

/** By their paths, with the reason. */
export const WITHOUT_EFFECT: Readonly<Record<string, string>> = {
  artifactDrivers: "artifact plugins are not supported",
  columns: ARGOS_UI,
  containerRuntimeExecutor: OWN_PODS,
  disableAgentPodCreation: OWN_PODS,
  failedPodRestart: "a pod that is lost is always replaced, up to its `disruptionLimit`",
  initialDelay: "a webhook has seen a Workflow before it is stored",
  initlessPod: OWN_PODS,
  kubeConfig: "a step's pod needs no rights",
  metricsConfig: METRICS,
  navColor: ARGOS_UI,
  "nodeEvents.sendAsPod": "Events are always about the Workflow",
  persistence: "a large run needs no database. For history, set `archive`, and run `wakeless archive import`",
  podGCGracePeriodSeconds: "`podGC` deletes only pods that have ended",
  podSpecLogStrategy: "a pod's spec is never logged, since it may hold secrets",
  resourceRateLimit: "`api.qps` and `api.burst` limit all requests, those for pods too",
  synchronization: "database locks are not supported",
  telemetryConfig: METRICS,
  workflowEvents: "a run's own Events are always sent",
};

const SAME_KEYS = [
  "artifactRepository",
  "executor",
  "links",
  "mainContainer",
  "namespaceParallelism",
  "parallelism",
  "retentionPolicy",
  "sso",
  "workflowRestrictions",
];
const EXECUTOR_FIELDS = ["env", "imagePullPolicy", "resources"];
const LINK_SCOPES: readonly unknown[] = ["chat", "pod", "pod-logs", "workflow"];
/** Ours, and Argo's. */
const RENAMED: Readonly<Record<string, string>> = { podDeleteDelay: "podGCDeleteDelayDuration" };

/** Which runs it serves. We take these as flags. */
export interface ArgoScope {
  readonly instanceId?: string | undefined;
  readonly namespace?: string | undefined;
}

export interface ArgoConfig extends ArgoScope {
  readonly settings: DataMap;
  /** Where in the ConfigMap one of `settings` came from. */
  pathOf(setting: Path): Path;
}

/** `findings` gets paths in the ConfigMap. What is in `settings` has yet to be checked. */
export function translateArgoConfig(data: DataMap, findings: Findings): ArgoConfig {
  const isWhole = WHOLE_KEY in data;
  const at = (...path: Path): Path => ["data", ...(isWhole ? [WHOLE_KEY] : []), ...path];
  const written = readKeys(data, findings);
  const ignore = (path: Path, why: string): void => findings.warn(at(...path), `has no effect: ${why}`);
  const { instanceID, namespace, images, nodeEvents, podGCDeleteDelayDuration, workflowDefaults, ...others } = written;

  const settings: DataMap = {
    podDeleteDelay: podGCDeleteDelayDuration,
    images: isDataMap(images) ? { entrypoints: images } : images,
    // Argo sends them unless it is told not to.
    nodeEvents: { enabled: mapAt(nodeEvents)["enabled"] ?? true },
    workflowDefaults: isDataMap(workflowDefaults) ? defaultsOf(workflowDefaults) : workflowDefaults,
  };
  if (mapAt(nodeEvents)["sendAsPod"]) ignore(["nodeEvents", "sendAsPod"], WITHOUT_EFFECT["nodeEvents.sendAsPod"] ?? "");
  for (const [key, value] of Object.entries(others)) {
    const why = Object.hasOwn(WITHOUT_EFFECT, key) ? WITHOUT_EFFECT[key] : undefined;
    if (SAME_KEYS.includes(key)) settings[key] = value;
    else if (why) ignore([key], why);
    else findings.error(at(key), "is not a setting of Argo's controller");
  }

  const { executor, links } = settings;
  if (isDataMap(executor)) {
    const fields = Object.keys(executor).filter((field) => !EXECUTOR_FIELDS.includes(field));
    for (const field of fields) if (field !== "name") ignore(["executor", field], OWN_PODS);
    settings["executor"] = Object.fromEntries(EXECUTOR_FIELDS.map((field) => [field, executor[field]]));
  }
  const linkIndexes: number[] = [];
  if (isDataList(links)) {
    settings["links"] = links.filter((link, index) => {
      const why = whyNotShown(mapAt(link));
      if (why) ignore(["links", index], why);
      else linkIndexes.push(index);
      return !why;
    });
  }
  if (mapAt(settings, "workflowRestrictions")["templateReferencing"] === "Secure") {
    findings.warn(at("workflowRestrictions"), "Secure is the same as Strict: a run never sees its template change");
  }
  if (settings["sso"] !== undefined && mapAt(settings, "sso", "rbac")["enabled"] !== true) {
    findings.warn(at("sso"), "rbac is always enabled: whoever signs in needs a service account whose rbac-rule fits");
  }
  for (const [key, name] of Object.entries({ instanceID, namespace })) {
    if (name !== undefined && name !== "" && !textOf(name)) findings.error(at(key), "must be text: put it in quotes");
  }
  return {
    instanceId: textOf(instanceID),
    namespace: textOf(namespace),
    settings,
    pathOf([key, ...rest]) {
      if (key === "links" && typeof rest[0] === "number") rest[0] = linkIndexes[rest[0]] ?? rest[0];
      return key === undefined ? at() : at(RENAMED[key] ?? key, ...(key === "images" ? rest.slice(1) : rest));
    },
  };
}

function whyNotShown({ scope, url }: DataMap): string | undefined {
  if (!LINK_SCOPES.includes(scope)) return "only a run and a pod show links";
  const isForeign = typeof url === "string" && !linkSchema.shape.url.safeParse(url).success;
  return isForeign ? "a link must start with http:// or https://" : undefined;
}

/** Without those that are empty. */
function readKeys(data: DataMap, findings: Findings): DataMap {
  const read = Object.entries(data).flatMap(([key, text]): [string, unknown][] => {
    const parsed = typeof text === "string" ? parseKey(key, text) : { value: text };
    if ("value" in parsed) return [[key, parsed.value]];
    findings.error(["data", key], parsed.error);
    return [];
  });
  let written = Object.fromEntries(read);
  if (WHOLE_KEY in written) {
    const whole = written[WHOLE_KEY] ?? {};
    if (read.length > 1) findings.error(["data", WHOLE_KEY], "must be the only key, if it is there");
    if (!isDataMap(whole)) findings.error(["data", WHOLE_KEY], "must be a map of settings");
    written = mapAt(whole);
  }
  return Object.fromEntries(Object.entries(written).filter(([, value]) => value !== null && value !== undefined));
}

/** A name such as `010` or `no` is text. */
function parseKey(key: string, text: string): ReturnType<typeof parseEmbeddedYaml> {
  const isName = ["instanceID", "namespace"].includes(key) && /^[\w.-]+$/.test(text.trim());
  return isName ? { value: text.trim() } : parseEmbeddedYaml(text);
}

/** Argo takes a whole Workflow there. */
function defaultsOf({ metadata, spec }: DataMap): DataMap {
  const { labels, annotations } = mapAt(metadata);
  return { metadata: { labels, annotations }, spec };
}

function textOf(value: unknown): string | undefined {
  return (typeof value === "string" && value) || Number.isInteger(value) ? String(value) : undefined;
}
