// The controller's configuration, from our own file, from Argo's ConfigMap, or from the one laid over the other.
import type { KubeClient } from "../../kube/client.ts";
import { CONFIG_MAPS } from "../../kube/resources.ts";
import { accept, type Report } from "../../model/feedback.ts";
import type { Source } from "../../model/input/documents.ts";
import { type DataMap, isDataMap, mapAt } from "../../model/manifest/data.ts";
import type { Diagnostic } from "../../model/manifest/diagnostic.ts";
import { readDocuments, type SourceDocument } from "../../model/manifest/documents.ts";
import { Findings } from "../../model/manifest/findings.ts";
import type { Problem } from "../../model/manifest/problem.ts";
import { UsageError } from "../../model/service-errors.ts";
import { checkClusterOptions, type Cluster, type ServingChoice, withAdvice } from "./connect.ts";
import { type ArgoScope, translateArgoConfig } from "./controller/argo-config.ts";
import { type ControllerConfig, InvalidConfigError, parseControllerConfig } from "./controller/config.ts";
import { CONFIG_FILE } from "./install/deployment.ts";
import { sourceOfObject } from "./object-source.ts";

export interface LoadedConfig {
  readonly config: ControllerConfig;
  /** In our own format. */
  readonly written: DataMap;
  readonly scope: ArgoScope;
}

interface Layer extends ArgoScope {
  readonly settings: unknown;
  readonly locate: (problem: Problem) => Diagnostic;
}

/** A setting in a later source replaces the whole of that in an earlier one. */
export function loadConfig(sources: readonly (Source | undefined)[], report: Report): LoadedConfig {
  const written: DataMap = {};
  let scope: ArgoScope = {};
  for (const source of sources) {
    const layer = source && layerOf(source, report);
    if (!layer) continue;
    try {
      parseControllerConfig(layer.settings);
    } catch (error) {
      if (error instanceof InvalidConfigError) accept(error.problems.map(layer.locate), report);
      throw error;
    }
    for (const [key, value] of Object.entries(mapAt(layer.settings))) if (value !== undefined) written[key] = value;
    scope = { instanceId: layer.instanceId ?? scope.instanceId, namespace: layer.namespace ?? scope.namespace };
  }
  return { config: parseControllerConfig(written), written, scope };
}

/** It connects only for Argo's ConfigMap. In `scope`, a flag wins over what that says of the runs to serve. */
export async function loadServingConfig(
  choice: ServingChoice,
  file: Source | undefined,
  connected: () => Promise<Cluster>,
  report: Report,
): Promise<LoadedConfig> {
  const fetchArgos = async (reference: string): Promise<Source> => {
    const cluster = await connected();
    return fetchConfigMap(cluster.client, reference, choice.controllerNamespace ?? cluster.namespace).catch(
      (error: unknown) => {
        throw withAdvice(error, cluster);
      },
    );
  };
  const loaded = loadConfig(
    [choice.configmap === undefined ? undefined : await fetchArgos(choice.configmap), file],
    report,
  );
  const { instanceId = loaded.scope.instanceId, namespace = loaded.scope.namespace } = choice;
  checkClusterOptions({ ...choice, instanceId, namespace });
  return { ...loaded, scope: { instanceId, namespace } };
}

/** `reference` is `NAME`, or `NAMESPACE/NAME`. */
async function fetchConfigMap(client: KubeClient, reference: string, ownNamespace: string): Promise<Source> {
  const [, namespace = ownNamespace, name] = /^(?:([a-z\d-]+)\/)?([a-z\d][a-z\d.-]*)$/.exec(reference) ?? [];
  if (name === undefined) throw new UsageError(`"${reference}" names no ConfigMap: write NAME or NAMESPACE/NAME`);
  const object = await client.get({ resource: CONFIG_MAPS, namespace, name });
  if (object === undefined) throw new UsageError(`there is no ConfigMap ${name} in namespace ${namespace}`);
  return sourceOfObject("ConfigMap", object);
}

function layerOf(source: Source, report: Report): Layer | undefined {
  const document = onlyDocumentIn(source, report);
  if (!document) return undefined;
  const { value, locate } = document;
  if (!isDataMap(value) || value["kind"] !== "ConfigMap") return { settings: value ?? {}, locate };
  const data = mapAt(value, "data");
  // An installation keeps its configuration in a ConfigMap, so that is what `kubectl get` gives back.
  const own = data[CONFIG_FILE];
  if (typeof own === "string")
    return layerOf({ bytes: Buffer.from(own), name: `${source.name} (${CONFIG_FILE})` }, report);
  const findings = new Findings();
  const argo = translateArgoConfig(data, findings);
  accept(findings.problems.map(locate), report);
  return { ...argo, locate: (problem) => locate({ ...problem, path: argo.pathOf(problem.path) }) };
}

function onlyDocumentIn({ bytes, name }: Source, report: Report): SourceDocument | undefined {
  const { documents, diagnostics } = readDocuments(bytes, name);
  const [document, ...extras] = documents;
  const surplus: Problem = { severity: "error", path: [], message: "the configuration must be one document" };
  accept([...diagnostics, ...extras.map((extra) => extra.locate(surplus))], report);
  return document;
}
