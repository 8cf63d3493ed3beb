// From the engine's plain pod to a task's: owned by the TaskWorkload, restricted, and never root.
import type { PodManifest } from "../../../model/children/manifests.ts";
import { MAIN_CONTAINER, OUR_PREFIX } from "../../../model/keys.ts";
import type { PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import { TASK_WORKLOAD } from "../../../model/manifest/workloads/task-workload.ts";
import { PortError } from "../../../reconciler/ports.ts";
import type { Clock } from "../../../util/clock.ts";
import type { Logger } from "../../../util/logger.ts";
import type { ImageLookup } from "../images/lookup.ts";
import type { Login } from "../images/pull-secrets.ts";
import { applyPodTemplate, type KorifiSettings } from "./settings.ts";

export const TASK_SERVICE_ACCOUNT = "korifi-task";
/** Says whose a pod is, also once deletion with `Orphan` has stripped its owner reference. */
export const RUN_KIND_LABEL = `${OUR_PREFIX}run-kind`;
/** Short, because most tasks' images have a user of their own and need no look-up to run. */
const REGISTRY_TIMEOUT_MS = 20_000;
const SECCOMP_PROFILE = { type: "RuntimeDefault" };

export interface TaskPodOptions {
  readonly settings: KorifiSettings;
  readonly images: Pick<ImageLookup, "userOf">;
  readonly loginsOf?: (pod: PodManifest) => Promise<Login[]>;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Makes the pods of one task. */
export class TaskPods {
  readonly #options: TaskPodOptions;
  #givesUpAt: number | undefined;

  constructor(options: TaskPodOptions) {
    this.#options = options;
  }

  async from(plain: PodManifest): Promise<PodManifest> {
    const metadata = {
      ...plain.metadata,
      labels: { ...plain.metadata.labels, [RUN_KIND_LABEL]: TASK_WORKLOAD.kind },
      ownerReferences: plain.metadata.ownerReferences.map((owner) => ({ ...owner, ...TASK_WORKLOAD })),
    };
    const { podTemplate } = this.#options.settings;
    const pod = applyPodTemplate({ ...plain, metadata, spec: restricted(plain.spec) }, podTemplate);
    const main = pod.spec.containers.find(({ name }) => name === MAIN_CONTAINER);
    const isUserChosen = (main?.securityContext?.runAsUser ?? pod.spec.securityContext?.runAsUser) !== undefined;
    if (!main?.image || isUserChosen) return pod;
    const runAsUser = await this.#userIdFor(main.image, pod);
    if (runAsUser !== undefined) main.securityContext = { ...main.securityContext, runAsUser };
    return pod;
  }

  /** Undefined leaves the user to the image. */
  async #userIdFor(image: string, pod: PodManifest): Promise<number | undefined> {
    const { settings, images, loginsOf } = this.#options;
    let user: string;
    try {
      [user = ""] = (await images.userOf(image, loginsOf && (() => loginsOf(pod))))?.split(":") ?? [];
    } catch (error) {
      return this.#doWithoutUser(image, error);
    }
    if (/^(root|0*)$/.test(user)) return settings.runAsUser;
    if (/^\d+$/.test(user)) return undefined;
    const userId = settings.userIds.get(user);
    if (userId !== undefined) return userId;
    throw new PortError(
      "denied",
      `the image's user "${user}" is a name, and Kubernetes needs a number to know that it is not root. ` +
        "Give the image a numeric USER, or list the name under `korifi.userIds` in the controller's configuration",
    );
  }

  /** A private image cannot be looked up. Guessing that it is root would take its own user from every droplet. */
  #doWithoutUser(image: string, error: unknown): undefined {
    const { clock, log } = this.#options;
    if (!(error instanceof PortError)) throw error;
    this.#givesUpAt ??= clock.now() + REGISTRY_TIMEOUT_MS;
    if (error.kind === "transient" && clock.now() < this.#givesUpAt) {
      throw new PortError("transient", `cannot find the user of image "${image}": ${error.message}`, { cause: error });
    }
    log.info({ image, error: error.message }, "the image's user is unknown, so the pod leaves it to the image");
    return undefined;
  }
}

/** What the `restricted` level of pod security asks for, which Korifi's spaces enforce. */
function restricted(spec: PodSpec): PodSpec {
  const securityContext = {
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: SECCOMP_PROFILE,
  };
  return {
    ...spec,
    serviceAccountName: TASK_SERVICE_ACCOUNT,
    automountServiceAccountToken: false,
    securityContext: { runAsNonRoot: true, seccompProfile: SECCOMP_PROFILE },
    containers: spec.containers.map((container) => ({ ...container, securityContext })),
  };
}
