// Rewrites a pod so that the members of its container set wait for each other, and its attended containers keep Argo's
// files, with no shell in their images.
import launchScript from "../../../executor/capture/launch.sh";
import installScript from "../../../executor/order/install.sh";
import memberScript from "../../../executor/order/member.sh";
import type { PodManifest } from "../../../model/children/manifests.ts";
import {
  type ContainerOrder,
  containerOrderOf,
  DEPENDENCY_FAILED_EXIT_CODE,
  NO_ORDER,
  orderedMembersOf,
} from "../../../model/children/order.ts";
import { stateFolderOf } from "../../../model/children/staging.ts";
import { ORDER_CONTAINER } from "../../../model/children/wrappers.ts";
import { ARGO_FOLDER } from "../../../model/keys.ts";
import type { Container, VolumeMount } from "../../../model/manifest/schema/kubernetes.ts";
import { compact, helperContainer, verbatim } from "./helpers.ts";
import { commandLineOf, type WrapOptions } from "./wrap.ts";

const VOLUME = "/.wakeless-order";
const MOUNT: VolumeMount = { name: ORDER_CONTAINER, mountPath: VOLUME };

/** A container that needs none of this keeps its own command. */
export async function orderPod(pod: PodManifest, options: WrapOptions): Promise<PodManifest> {
  const order = containerOrderOf(pod) ?? NO_ORDER;
  const { spec } = pod;
  const names = orderedMembersOf(pod);
  const first = spec.containers.find(({ name }) => names.includes(name));
  if (first === undefined) return pod;

  const containers = await Promise.all(
    spec.containers.map(async (container) =>
      names.includes(container.name) ? ordered(container, order, options) : container,
    ),
  );
  const scripts = [memberScript, launchScript].map(compact);
  const installer: Container = {
    ...helperContainer(spec, first, options.helperImage),
    name: ORDER_CONTAINER,
    command: ["/bin/busybox", "sh", "-c", compact(installScript), "sh", VOLUME, ...scripts, ...names.map(verbatim)],
    volumeMounts: [MOUNT],
  };
  return {
    ...pod,
    spec: {
      ...spec,
      initContainers: [installer, ...(spec.initContainers ?? [])],
      containers,
      volumes: [...(spec.volumes ?? []), { name: ORDER_CONTAINER, emptyDir: {} }],
    },
  };
}

async function ordered(container: Container, order: ContainerOrder, options: WrapOptions): Promise<Container> {
  const { name } = container;
  const isMember = Object.hasOwn(order.after, name);
  // In the order in which member.sh takes them.
  const parameters = [
    VOLUME,
    name,
    isMember ? (order.after[name] ?? []).join(" ") : "",
    Object.values(order.after).filter((dependencies) => dependencies.includes(name)).length,
    isMember ? order.tries : 1,
    (order.pauseMs / 1000).toFixed(3),
    DEPENDENCY_FAILED_EXIT_CODE,
    container.terminationMessagePath || "/dev/termination-log",
    container.volumeMounts?.some(({ mountPath }) => mountPath === ARGO_FOLDER) ? stateFolderOf(name) : "",
  ];
  return {
    ...container,
    command: [`${VOLUME}/bin/busybox`, "sh", `${VOLUME}/bin/member`, ...parameters.map(String).map(verbatim)],
    args: await commandLineOf(container, options),
    volumeMounts: [...(container.volumeMounts ?? []), MOUNT],
  };
}
