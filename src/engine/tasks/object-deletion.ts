// The teardown of a resource template: what the ledger must keep of an attempt to delete the objects that it makes.
import type { Capture } from "../../model/children/capture.ts";
import { MADE_OBJECTS_PATH, type MadeObjects, madeObjectsSchema } from "../../model/children/executor-task.ts";
import { podSettingFields } from "../../model/manifest/schema/kubernetes/pod.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { runGeneration } from "../../model/run/generation.ts";
import type { EntryOfKind, ObjectDeletion } from "../../model/run/ledger.ts";
import { type NodeValues, valuesOf } from "../../model/run/stored-run.ts";
import { fnv1a } from "../../util/hash.ts";
import { parseJsonAs } from "../../util/json.ts";
import type { Invocation } from "../context/frame.ts";
import { resolveFully } from "../scope/resolve.ts";
import { podScope, type PodPlan } from "./pod/plan.ts";
import { renderField } from "./pod/rendering.ts";

const SCHEDULING_FIELDS = ["nodeSelector", "affinity", "tolerations"];
const POD_FIELDS = [...Object.keys(podSettingFields), "priorityClassName", "podResources", "podSpecPatch", "metadata"];

/** In Argo the executor applies a resource, so its account counts where a manifest gives it one of its own. */
export function rightsOf({ resource, executor }: Template, spec: WorkflowSpec): Partial<Template> {
  const account = executor?.serviceAccountName || spec.executor?.serviceAccountName;
  return resource && account ? { serviceAccountName: account, automountServiceAccountToken: true } : {};
}

/** May throw a `TemplateError`. */
export function deletionOf(invocation: Invocation, podName: string): Pick<EntryOfKind<"Teardown">, "call" | "inputs"> {
  const { frame, place, template, nodeFields } = invocation;
  const { record, nodes, spec } = frame.run;
  const scope = podScope(template, invocation.scope, podName);
  const { manifest, flags, manifestFrom: from } = template.resource ?? {};
  const written = resolveFully({ manifest, flags, manifestFrom: from?.artifact.name }, scope);
  const { boundary } = frame;
  const pod = {
    ...(boundary && resolveFully(fieldsOf(boundary.template, SCHEDULING_FIELDS), boundary.scope)),
    ...resolveFully({ ...fieldsOf(template, POD_FIELDS), ...rightsOf(template, spec) }, scope, renderField),
  };
  // A node's ID is its run's name and a number.
  const attempt = nodes.idFor(place.name).slice(record.run.metadata.name.length + 1);
  const mark = `${record.run.metadata.uid}.${attempt}.${fnv1a(runGeneration(record.status))}`;
  // The settings that every pod of the run shares may read the parameters.
  const { parameters = [], artifacts = [] } = nodeFields.inputs ?? {};
  const inputs = valuesOf(
    parameters,
    artifacts.filter(({ name }) => name === written.manifestFrom),
  );
  return { call: { deletion: { mark, ...written, pod } }, inputs };
}

function fieldsOf(template: Template, fields: readonly string[]): Template {
  return Object.fromEntries(Object.entries(template).filter(([field]) => fields.includes(field)));
}

/** What a try of the teardown runs. Its task and its pod's settings come from the entry. */
export function deletingTemplate({ manifestFrom: name }: ObjectDeletion, inputs: NodeValues | undefined): Template {
  if (name === undefined) return { resource: { action: "delete" } };
  return {
    resource: { action: "delete", manifestFrom: { artifact: { name } } },
    inputs: { artifacts: inputs?.artifacts },
  };
}

export function reportedObjects(plan: PodPlan, capture: Capture | undefined): MadeObjects | undefined {
  const files = capture && "files" in capture.outputs ? capture.outputs.files : [];
  const file = files[plan.capture?.files.indexOf(MADE_OBJECTS_PATH) ?? -1];
  return file && "content" in file ? parseJsonAs(madeObjectsSchema, file.content) : undefined;
}
