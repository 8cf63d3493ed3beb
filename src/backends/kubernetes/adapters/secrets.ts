import * as z from "zod";
import type { KubeClient } from "../../../kube/client.ts";
import { SECRETS } from "../../../kube/resources.ts";

const secretSchema = z.object({ data: z.record(z.string(), z.string()).default({}) }).optional();

/** By key. Empty if there is no such Secret. */
export async function readSecret(client: KubeClient, namespace: string, name: string): Promise<Map<string, Buffer>> {
  const { data = {} } = secretSchema.parse(await client.get({ resource: SECRETS, namespace, name })) ?? {};
  return new Map(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64")]));
}

/** Without the white space that `echo` and editors leave. */
export async function readSecretText(
  client: KubeClient,
  namespace: string,
  { name, key }: { readonly name: string; readonly key: string },
): Promise<string> {
  const value = (await readSecret(client, namespace, name)).get(key);
  if (value === undefined) throw new Error(`there is no Secret ${namespace}/${name} with the key "${key}"`);
  return value.toString().trim();
}
