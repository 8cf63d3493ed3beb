// Nothing in a manifest is silently ignored: what has no effect in a runtime gets a notice, and what cannot work there
// is refused. Workflows, templates, patches and pods spell these fields alike, so one walk serves them all.
import { parse } from "yaml";
import { SCRIPT_VOLUME } from "../../engine/keys.ts";
import { describeProblem, type Path, type Problem } from "../../manifest/problem.ts";
import type { PodSpec } from "../../manifest/schema/kubernetes.ts";
import type { Workflow } from "../../manifest/schema/workflow.ts";
import { heldJob, JOB_SPEC_PATH } from "../../manifest/workloads/job.ts";
import {
  CLAIM_RULES,
  CONTAINER_RULES,
  ENFORCED_LIMITS,
  type FieldRules,
  LOCAL_PROJECTIONS,
  LOCAL_VOLUME_KINDS,
  MOUNT_RULES,
  POD_RULES,
  VOLUME_RULES,
} from "./fields.ts";
import type { RuntimeName } from "./runtime.ts";
import { refusalOfVariable } from "./variable-names.ts";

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
  assessment.pod(spec);
  assessment.pod(new Part(heldJob(workflow.metadata), [...JOB_SPEC_PATH]).at("template.spec"));
  for (const claim of spec.at("volumeClaimTemplates").items()) assessment.fields(claim, CLAIM_RULES);
  for (const template of [spec.at("templateDefaults"), ...spec.at("templates").items()]) assessment.template(template);

  const ignored = [...assessment.ignored];
  const notice = `${ignored.join(", ")} ${ignored.length === 1 ? "has" : "have"} no effect in the ${runtime} runtime`;
  const notices = ignored.length > 0 ? [notice] : [];
  if (workflow.spec.podGC?.deleteDelayDuration) notices.push("podGC.deleteDelayDuration has no effect in a local run");
  return { notices, problems: assessment.problems };
}

/** For what shows only once tags and patches have been applied. */
export function refusalsOfPod(spec: PodSpec, runtime: RuntimeName): string[] {
  const assessment = new Assessment(runtime, undefined);
  assessment.pod(new Part(spec, ["spec"]));
  return assessment.problems.map(describeProblem);
}

/** A value of unknown shape, and where it is. */
class Part {
  readonly value: unknown;
  readonly path: Path;

  constructor(value: unknown, path: Path) {
    this.value = value;
    this.path = path;
  }

  get isSet(): boolean {
    const { value } = this;
    return typeof value === "object" ? this.keys().length > 0 : value !== undefined && value !== "";
  }

  keys(): string[] {
    return typeof this.value === "object" && this.value !== null ? Object.keys(this.value) : [];
  }

  at(dottedPath: string): Part {
    const keys = dottedPath.split(".");
    const value = keys.reduce<unknown>(
      (outer, key) => (typeof outer === "object" && outer !== null ? Reflect.get(outer, key) : undefined),
      this.value,
    );
    return new Part(value, [...this.path, ...keys]);
  }

  items(): Part[] {
    return Array.isArray(this.value) ? this.value.map((item, index) => new Part(item, [...this.path, index])) : [];
  }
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

  template(template: Part): void {
    this.pod(template);
    const steps = template
      .at("steps")
      .items()
      .flatMap((group) => group.items());
    for (const step of [...steps, ...template.at("dag.tasks").items()]) this.template(step.at("inline"));
  }

  pod(pod: Part): void {
    if (!pod.isSet) return;
    this.fields(pod, POD_RULES);
    for (const volume of pod.at("volumes").items()) this.#volume(volume);
    const listed = ["initContainers", "containers", "sidecars"].flatMap((list) => pod.at(list).items());
    for (const container of [pod.at("container"), pod.at("script"), ...listed]) this.#container(container);
    this.#patch(pod.at("podSpecPatch"));
  }

  fields(part: Part, { ignored, refused }: FieldRules): void {
    const present = part.keys();
    const isSet = (field: string): boolean => present.includes(field.split(".", 1)[0] ?? "") && part.at(field).isSet;
    for (const field of ignored[this.#runtime].filter(isSet)) this.ignored.add(field);
    for (const field of refused.filter(isSet)) this.#refuse(part.at(field), `a local run does not support ${field}`);
  }

  #container(container: Part): void {
    if (!container.isSet) return;
    this.fields(container, CONTAINER_RULES);
    const restartPolicy = container.at("restartPolicy");
    if (restartPolicy.isSet && restartPolicy.value !== "Never") {
      this.#refuse(restartPolicy, "a local run does not restart containers");
    }
    for (const limit of this.#runtime === "container" ? container.at("resources.limits").keys() : []) {
      if (!ENFORCED_LIMITS.includes(limit)) this.ignored.add(`resources.limits.${limit}`);
    }
    for (const variable of container.at("env").items()) {
      this.#variableName(variable.at("name"));
      const source = variable.at("valueFrom.fileKeyRef");
      if (source.isSet) this.#refuse(source, "a local run does not support fileKeyRef");
    }
    for (const source of container.at("envFrom").items()) this.#variableName(source.at("prefix"));
    for (const mount of container.at("volumeMounts").items()) {
      this.fields(mount, MOUNT_RULES);
      const name = String(mount.at("name").value);
      if (this.#runtime !== "host" || name === SCRIPT_VOLUME) continue;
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
    if (typeof patch.value !== "string") return;
    let spec: unknown;
    try {
      spec = parse(patch.value, { logLevel: "error" });
    } catch {
      // Its tags may make it valid. What cannot work is refused when the pod is created.
      return;
    }
    this.pod(new Part(spec, patch.path));
  }

  #refuse({ path }: Part, message: string): void {
    this.problems.push({ severity: "error", path, message });
  }
}
