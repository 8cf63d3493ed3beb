// Nothing in a manifest is silently ignored: what has no effect in a runtime gets a notice, and what cannot work there
// is refused. Workflows, templates, patches and pods spell these fields alike, so one walk serves them all.
import { parse } from "yaml";
import { ARGO_VOLUME, ARGUMENT_VOLUME, SCRIPT_VOLUME } from "../../../../model/keys.ts";
import { describeProblem, type Problem } from "../../../../model/manifest/problem.ts";
import type { PodSpec } from "../../../../model/manifest/schema/kubernetes.ts";
import type { Workflow } from "../../../../model/manifest/schema/workflow.ts";
import { heldJob, JOB_SPEC_PATH } from "../../../../model/manifest/workloads/job.ts";
import { orUndefined } from "../../../../util/errors.ts";
import type { RuntimeName } from "../runtime.ts";
import {
  CLAIM_RULES,
  CONTAINER_RULES,
  ENFORCED_LIMITS,
  type FieldRules,
  LOCAL_PROJECTIONS,
  LOCAL_VOLUME_KINDS,
  MOUNT_RULES,
  POD_RULES,
  PORT_RULES,
  refusalOfVariable,
  SPEC_RULES,
  VOLUME_RULES,
} from "./fields.ts";
import { Part } from "./part.ts";
import { borrowedParts, callsIn } from "./references.ts";

/** `supplied` holds the other documents that the run was given. */
export function assessWorkflow(
  workflow: Workflow,
  runtime: RuntimeName,
  supplied: readonly unknown[] = [],
): { notices: string[]; problems: Problem[] } {
  const claims = new Part(supplied, [])
    .items()
    .filter((document) => document.at("kind").value === "PersistentVolumeClaim")
    .map((document) => document.at("metadata.name").value);
  const assessment = new Assessment(runtime, claims);
  const spec = new Part(workflow.spec, ["spec"]);
  assessment.spec(spec);
  assessment.pod(new Part(heldJob(workflow.metadata), [...JOB_SPEC_PATH]).at("template.spec"));
  for (const { kind, part, owner, reference } of borrowedParts(spec, supplied)) {
    const known = assessment.problems.length;
    assessment[kind](part);
    for (const problem of assessment.problems.splice(known)) {
      assessment.problems.push({ ...problem, path: reference, message: `in ${owner}, ${describeProblem(problem)}` });
    }
  }

  const ignored = [...assessment.ignored];
  const notice = `${ignored.join(", ")} ${ignored.length === 1 ? "has" : "have"} no effect in the ${runtime} runtime`;
  const notices = ignored.length > 0 ? [notice] : [];
  if (workflow.spec.podGC?.deleteDelayDuration) notices.push("podGC.deleteDelayDuration has no effect in a local run");
  return { notices, problems: assessment.problems };
}

/** Whether a daemon and its clients may be on different networks, since some pod has `hostNetwork`. */
export function mixesNetworks({ spec }: Workflow, supplied: readonly unknown[]): boolean {
  const fields = fieldsIn([spec, ...borrowedParts(new Part(spec, ["spec"]), supplied).map(({ part }) => part.value)]);
  const isOn = (field: string): boolean => fields.some(([name, value]) => name === field && value === true);
  // A patch is text, and may come from a parameter.
  const isPatchedIn = fields.some(
    ([name, value]) =>
      /^(podSpecPatch|value|default)$/.test(name) && /hostNetwork(?!\W+false)/.test(JSON.stringify(value) ?? ""),
  );
  return isOn("daemon") && (isOn("hostNetwork") || isPatchedIn);
}

function fieldsIn(value: unknown): [string, unknown][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap((field: [string, unknown]) => [field, ...fieldsIn(field[1])]);
}

/** For what shows only once tags and patches have been applied. */
export function refusalsOfPod(spec: PodSpec, runtime: RuntimeName, inputs: readonly object[] = []): string[] {
  const assessment = new Assessment(runtime, undefined);
  assessment.pod(new Part(spec, ["spec"]));
  assessment.inputs(new Part(inputs, ["inputs", "artifacts"]));
  return assessment.problems.map(describeProblem);
}

class Assessment {
  readonly ignored = new Set<string>();
  readonly problems: Problem[] = [];
  readonly #runtime: RuntimeName;
  /** The names of the supplied claims. Undefined where they are not checked. */
  readonly #claims: unknown[] | undefined;

  constructor(runtime: RuntimeName, claims: unknown[] | undefined) {
    this.#runtime = runtime;
    this.#claims = claims;
  }

  spec(spec: Part): void {
    this.pod(spec, SPEC_RULES);
    for (const claim of spec.at("volumeClaimTemplates").items()) this.fields(claim, CLAIM_RULES);
    for (const template of [spec.at("templateDefaults"), ...spec.at("templates").items()]) this.template(template);
  }

  template(template: Part): void {
    this.pod(template);
    const set = template.at("containerSet");
    for (const container of set.at("containers").items()) this.#container(container);
    this.#mounts(set);
    if (["container", "script", "containerSet"].some((kind) => template.at(kind).isSet)) {
      this.inputs(template.at("inputs.artifacts"));
    }
    for (const step of callsIn(template)) this.template(step.at("inline"));
  }

  inputs(artifacts: Part): void {
    for (const path of this.#runtime === "host" ? artifacts.items().map((artifact) => artifact.at("path")) : []) {
      if (typeof path.value !== "string" || !path.value.startsWith("/")) continue;
      const advice = "use a relative path, or --runtime sandbox or container";
      this.#refuse(path, `the host runtime cannot put an input artifact at ${path.value}: ${advice}`);
    }
  }

  pod(pod: Part, rules: FieldRules = POD_RULES): void {
    if (!pod.isSet) return;
    this.fields(pod, rules);
    for (const volume of pod.at("volumes").items()) this.#volume(volume);
    const listed = ["initContainers", "containers", "sidecars"].flatMap((list) => pod.at(list).items());
    for (const container of [pod.at("container"), pod.at("script"), ...listed]) this.#container(container);
    this.#patch(pod.at("podSpecPatch"));
  }

  fields(part: Part, { ignored, ignoredIn, refused = [] }: FieldRules): void {
    const present = part.keys();
    const isSet = (field: string): boolean => present.some((key) => field.startsWith(key)) && part.at(field).isSet;
    for (const field of [...ignored, ...(ignoredIn?.[this.#runtime] ?? [])].filter(isSet)) this.ignored.add(field);
    for (const field of refused.filter(isSet)) this.#refuse(part.at(field), `a local run does not support ${field}`);
  }

  #container(container: Part): void {
    if (!container.isSet) return;
    this.fields(container, CONTAINER_RULES);
    const restartPolicy = container.at("restartPolicy");
    const isNativeSidecar = restartPolicy.value === "Always" && container.path.at(-2) === "initContainers";
    if (restartPolicy.isSet && restartPolicy.value !== "Never" && !isNativeSidecar) {
      this.#refuse(restartPolicy, "a local run restarts only init containers with restartPolicy: Always");
    }
    for (const port of container.at("ports").items()) this.fields(port, PORT_RULES);
    for (const limit of this.#runtime === "container" ? container.at("resources.limits").keys() : []) {
      if (!ENFORCED_LIMITS.includes(limit)) this.ignored.add(`resources.limits.${limit}`);
    }
    for (const variable of container.at("env").items()) {
      this.#variableName(variable.at("name"));
      const source = variable.at("valueFrom.fileKeyRef");
      if (source.isSet) this.#refuse(source, "a local run does not support fileKeyRef");
    }
    for (const source of container.at("envFrom").items()) this.#variableName(source.at("prefix"));
    this.#mounts(container);
  }

  #mounts(holder: Part): void {
    for (const mount of holder.at("volumeMounts").items()) {
      this.fields(mount, MOUNT_RULES);
      const name = String(mount.at("name").value);
      if (this.#runtime !== "host" || [SCRIPT_VOLUME, ARGO_VOLUME, ARGUMENT_VOLUME].includes(name)) continue;
      this.#refuse(mount, `the host runtime cannot mount volume "${name}": use --runtime sandbox or container`);
    }
  }

  #variableName(name: Part): void {
    // A name with a tag in it is checked when its step starts.
    if (typeof name.value !== "string" || !name.isSet || name.value.includes("{{")) return;
    const refusal = refusalOfVariable(name.value, this.#runtime);
    if (refusal !== undefined) this.#refuse(name, refusal);
  }

  #volume(volume: Part): void {
    this.fields(volume, VOLUME_RULES);
    const refuseOthers = (source: Part, known: string[]): void => {
      for (const kind of source.keys().filter((key) => !known.includes(key) && !key.startsWith("$"))) {
        if (source.at(kind).value !== undefined) this.#refuse(source.at(kind), `a local run has no ${kind} volumes`);
      }
    };
    refuseOthers(volume, ["name", ...LOCAL_VOLUME_KINDS]);
    for (const source of volume.at("projected.sources").items()) refuseOthers(source, LOCAL_PROJECTIONS);

    const claim = volume.at("persistentVolumeClaim.claimName");
    const name = claim.value;
    if (typeof name !== "string" || name.includes("{{") || (this.#claims?.includes(name) ?? true)) return;
    this.#refuse(claim, `nothing supplies the claim "${name}": give run a file with that PersistentVolumeClaim`);
  }

  #patch(patch: Part): void {
    const { value, path } = patch;
    if (typeof value !== "string") return;
    // If it does not parse, its tags may make it valid. What cannot work is refused when the pod is created.
    const spec = orUndefined<unknown>(() => parse(value, { logLevel: "error" }));
    this.pod(new Part(spec, path));
  }

  #refuse({ path }: Part, message: string): void {
    this.problems.push({ severity: "error", path, message });
  }
}
