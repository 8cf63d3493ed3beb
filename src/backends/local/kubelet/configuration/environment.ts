import type { Container, EnvVar } from "../../../../model/manifest/schema/kubernetes.ts";
import { refusalOfVariable } from "../../runtimes/compatibility/fields.ts";
import type { RuntimeName } from "../../runtimes/runtime.ts";
import { type AdmittedPod, downwardValue } from "./downward.ts";
import type { Supplied } from "./supplied.ts";

/** Replaces `$(NAME)` where the name is known, and `$$` by `$`. What is put in is not looked at again. */
export function expand(text: string, env: ReadonlyMap<string, string>): string {
  // Past the last bracket no reference can close, and looking for one from each `$(` would take quadratic time.
  const end = text.lastIndexOf(")") + 1;
  const head = text
    .slice(0, end)
    .replaceAll(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) => (name === undefined ? "$" : (env.get(name) ?? match)));
  return head + text.slice(end).replaceAll("$$", "$");
}

/** Throws, never quoting a value, if something that it refers to is missing. */
export function environmentOf(
  pod: AdmittedPod,
  container: Container,
  supplied: Supplied,
  runtime: RuntimeName,
): Map<string, string> {
  const env = new Map<string, string>();
  const set = (name: string, value: string): void => {
    const refusal = refusalOfVariable(name, runtime);
    if (refusal !== undefined) throw new Error(refusal);
    if (value.includes("\0")) throw new Error(`the value of ${name} holds a NUL byte`);
    env.set(name, value);
  };
  for (const { prefix = "", configMapRef, secretRef } of container.envFrom ?? []) {
    const data = secretRef ? supplied.dataOf("Secret", secretRef) : supplied.dataOf("ConfigMap", configMapRef ?? {});
    for (const [key, value] of data) set(prefix + key, value.toString());
  }
  const fetch = (source: NonNullable<EnvVar["valueFrom"]>): string | undefined => {
    if (source.secretKeyRef) return supplied.valueAt("Secret", source.secretKeyRef)?.toString();
    if (source.configMapKeyRef) return supplied.valueAt("ConfigMap", source.configMapKeyRef)?.toString();
    return downwardValue(pod, source, container);
  };
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    const resolved = valueFrom && value === "" ? fetch(valueFrom) : expand(value, env);
    if (resolved !== undefined) set(name, resolved);
  }
  return env;
}
