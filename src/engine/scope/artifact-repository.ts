// Which artifact repository a run uses.
import { TemplateError } from "../../model/errors.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { conform } from "../../model/manifest/conform.ts";
import { Findings } from "../../model/manifest/findings.ts";
import { describeProblem } from "../../model/manifest/problem.ts";
import { type ArtifactRepository, artifactRepositorySchema } from "../../model/manifest/schema/artifacts.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { parseEmbeddedYaml } from "../../model/manifest/yaml/read.ts";
import type { EngineSettings } from "../../model/run/settings.ts";
import type { RunStatus } from "../../model/run/stored-run.ts";
import type { Find } from "../state/object-reader.ts";
import { configMapsIn } from "./config-maps.ts";

const DEFAULT_CONFIG_MAP = "artifact-repositories";

export function chooseRepository(
  { artifactRepositoryRef: ref }: WorkflowSpec,
  runNamespace: string,
  { artifactRepository, controllerNamespace }: EngineSettings,
  find: Find,
): RunStatus["artifactRepositoryRef"] {
  const name = ref?.configMap || DEFAULT_CONFIG_MAP;
  const namespaces = new Set(ref ? [runNamespace, controllerNamespace ?? runNamespace] : [runNamespace]);
  for (const namespace of namespaces) {
    const configMap = configMapsIn(namespace, find)(name);
    const key = ref?.key || configMap?.metadata.annotations.get(ANNOTATION.defaultRepository);
    const text = key === undefined ? undefined : configMap?.data.get(key);
    if (text !== undefined) {
      return { configMap: name, key, namespace, artifactRepository: readRepository(text, `${name}, key ${key}`) };
    }
    if (!ref && key) throw new TemplateError(`ConfigMap '${name}' names the default '${key}', but has no such key`);
  }
  if (!ref) return artifactRepository && { default: true, artifactRepository };
  const wanted = ref.key ? `the key '${ref.key}'` : "a default key";
  throw new TemplateError(
    `artifactRepositoryRef: no ConfigMap '${name}' with ${wanted} in ${[...namespaces].join(" or ")}`,
  );
}

function readRepository(text: string, origin: string): ArtifactRepository {
  const parsed = parseEmbeddedYaml(text);
  const findings = new Findings();
  const repository = "value" in parsed ? conform(artifactRepositorySchema, parsed.value ?? {}, findings) : undefined;
  if (repository) return repository;
  const why = "error" in parsed ? parsed.error : findings.problems.map(describeProblem).join("; ");
  throw new TemplateError(`the artifact repository in ConfigMap ${origin} cannot be used: ${why}`);
}
