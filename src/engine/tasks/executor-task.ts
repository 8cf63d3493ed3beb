// Resource, HTTP and data templates. Each runs as a pod like any other step's, whose `main` is our executor.
import {
  EXECUTOR_CONTAINER,
  EXECUTOR_OUTPUT_FOLDER,
  type ExecutorTask,
  HTTP_REPORT_PATH,
  MADE_OBJECTS_PATH,
} from "../../model/children/executor-task.ts";
import type { PodManifest } from "../../model/children/manifests.ts";
import { completeLocation } from "../../model/children/repository.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { ANNOTATION, MAIN_CONTAINER } from "../../model/keys.ts";
import { artifactLocationSchema } from "../../model/manifest/schema/artifacts.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { podNameOf } from "../../model/run/pod-name.ts";
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { once } from "../../util/memoize.ts";
import { type Invocation, nodeTypeOf } from "../context/frame.ts";
import { resolveInput } from "../scope/artifacts.ts";
import { reportedObjects, rightsOf } from "./object-deletion.ts";
import type { PodContract } from "./pod/contract.ts";
import { attemptManifest } from "./pod/manifest.ts";
import { planPod, type PodPlan } from "./pod/plan.ts";
import { podTask } from "./pod/pod-task.ts";
import { contractOf } from "./pod/step-contract.ts";
import type { TaskEnd, TaskKind } from "./task.ts";

const OWN_EXIT = new RegExp(`^${MAIN_CONTAINER}: Error \\(exit code \\d+\\): `);

type ExecutorPodPlan = PodPlan & { readonly isExecutorPod: true };

/** Argo gives an HTTP template no pod of its own, so these do nothing there. Validation says so. */
const NOT_FOR_HTTP = { initContainers: undefined, sidecars: undefined, daemon: undefined, archiveLocation: undefined };

const locationSchema = artifactLocationSchema.strip();

export function executorPodTask(invocation: Invocation): TaskKind {
  return podTask(invocation.frame.run, (node) => executorContract(invocation, node), nodeTypeOf(invocation.template));
}

function executorContract(invocation: Invocation, node: NodeStatus): PodContract {
  const { run } = invocation.frame;
  const plan = once(() => planExecutorPod(invocation, node));
  const step = contractOf(invocation, node, plan);

  const manifest = (): PodManifest => {
    const { metadata, spec } = step.manifest();
    const executorTask = JSON.stringify(executorTaskFor(invocation, node, plan()));
    const annotations = { ...metadata.annotations, [ANNOTATION.executorTask]: executorTask };
    return attemptManifest(run, node, { labels: metadata.labels, annotations, spec });
  };
  return {
    ...step,
    manifest,
    conclude(evidence) {
      const end = step.conclude(evidence);
      const objects = end && reportedObjects(plan(), evidence.capture);
      if (objects) invocation.making?.onReport(objects);
      return end && invocation.template.http ? withoutContainer(end) : end;
    },
  };
}

/** Argo makes an HTTP request with no container of its own, so the node tells of none. */
function withoutContainer(end: TaskEnd): TaskEnd {
  const outputs = end.outputs && { ...end.outputs, exitCode: undefined };
  if (!("verdict" in end) || end.reason !== "MainExited") return { ...end, outputs };
  return { ...end, outputs, evidence: end.evidence.replace(OWN_EXIT, ""), reason: undefined };
}

function planExecutorPod(invocation: Invocation, node: NodeStatus): ExecutorPodPlan {
  const { frame, template, making, deleting } = invocation;
  const { record, spec } = frame.run;
  const asStep: Template = {
    ...template,
    ...rightsOf(template, spec),
    ...(template.http && NOT_FOR_HTTP),
    container: EXECUTOR_CONTAINER,
    outputs: template.resource ? withOutputPaths(template.outputs) : template.outputs,
  };
  const wantsResult = invocation.wantsResult || !template.resource;
  const podName = podNameOf(record.run.metadata.name, node);
  const plan = planPod({ ...invocation, template: asStep, wantsResult }, node, podName);
  const report = template.http ? HTTP_REPORT_PATH : making && MADE_OBJECTS_PATH;
  const capture = report ? { result: wantsResult, files: [...(plan.capture?.files ?? []), report] } : plan.capture;
  return { ...plan, template: { ...plan.template, ...deleting?.pod }, capture, isExecutorPod: true };
}

/** What is read from the object comes back as a file, like any step's output parameter. */
function withOutputPaths(outputs: Template["outputs"]): Template["outputs"] {
  const parameters = outputs?.parameters?.map(({ valueFrom, ...parameter }, index) =>
    valueFrom?.jsonPath || valueFrom?.jqFilter
      ? { ...parameter, valueFrom: { ...valueFrom, path: `${EXECUTOR_OUTPUT_FOLDER}/${index}` } }
      : { ...parameter, valueFrom },
  );
  return outputs && { ...outputs, parameters };
}

function executorTaskFor(
  { frame, making, deleting }: Invocation,
  node: NodeStatus,
  plan: ExecutorPodPlan,
): ExecutorTask {
  const { resource, http, data, outputs } = plan.template;
  if (http) return { type: "http", http };
  if (!resource) {
    const written = locationSchema.parse(data?.source?.artifactPaths ?? {});
    const source = prefixError("data.source.artifactPaths", () => completeLocation(written, plan.repository));
    return { type: "data", source, transformations: data?.transformation?.map(({ expression }) => expression) ?? [] };
  }
  const { manifestFrom, ...action } = resource;
  const manifestPath = manifestFrom && inputPath(node, manifestFrom.artifact.name, plan);
  if (deleting) {
    const { mark, manifest, flags, objects } = deleting;
    return { type: "delete-objects", mark, manifest, manifestPath, flags, objects };
  }
  const { run } = frame.run.record;
  return {
    type: "resource",
    resource: making ? { ...action, manifest: making.deletion.manifest, flags: making.deletion.flags } : action,
    manifestPath,
    mark: making?.deletion.mark,
    owner: { apiVersion: run.apiVersion, kind: run.kind, name: run.metadata.name, uid: run.metadata.uid },
    outputs: (outputs?.parameters ?? []).flatMap(({ valueFrom: { path, jsonPath, jqFilter } = {} }) =>
      path && (jsonPath || jqFilter) ? { path, jsonPath, jqFilter } : [],
    ),
  };
}

function inputPath({ inputs }: NodeStatus, name: string | undefined, { scope }: PodPlan): string {
  const path = inputs?.artifacts?.find((input) => input.name === name)?.path;
  if (!path) throw new TemplateError(`resource.manifestFrom: there is no input artifact ${name} with a path`);
  return resolveInput(path, scope);
}
