// The registry logins that the kubelet would try for a pod. Nothing of a Secret is ever quoted in an error.
import * as z from "zod";
import type { KubeClient } from "../../../kube/client.ts";
import { isObjectName, type Resource, SECRETS, SERVICE_ACCOUNTS } from "../../../kube/resources.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { refuse } from "../refusals.ts";
import { type Login, readLogins } from "./logins.ts";

const holderSchema = z.object({
  serviceAccountName: z.string().optional(),
  imagePullSecrets: z.array(z.object({ name: z.string().optional() })).optional(),
});

/** Those of the pod's own `imagePullSecrets`, or of its service account's if it names none. */
export async function loginsOf(client: KubeClient, pod: PodManifest): Promise<Login[]> {
  const { namespace } = pod.metadata;
  const read = async (resource: Resource, name = ""): Promise<unknown> =>
    isObjectName(name) ? client.get({ resource, namespace, name, flow: namespace }).catch(refuse) : undefined;
  const own = holderSchema.parse(pod.spec);
  const { imagePullSecrets = [] } = own.imagePullSecrets?.length
    ? own
    : holderSchema.parse((await read(SERVICE_ACCOUNTS, own.serviceAccountName || "default")) ?? {});
  const secrets = await Promise.all(imagePullSecrets.map(({ name }) => read(SECRETS, name)));
  return secrets.flatMap(readLogins);
}
