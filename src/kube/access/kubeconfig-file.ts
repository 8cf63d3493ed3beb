// One kubeconfig file, with its paths made absolute.
import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import { messageOf } from "../../util/errors.ts";

export class KubeconfigError extends Error {
  override readonly name = "KubeconfigError";
}

const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined)
  .optional();
/** A name such as `1234` is a number to YAML. */
const name = z.union([z.string(), z.number()]).transform(String);

const clusterSchema = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": text,
  "proxy-url": text,
  extensions: z.array(z.object({ name, extension: z.unknown() })).nullish(),
});

const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(name).nullish(),
  env: z.array(z.object({ name, value: name })).nullish(),
  installHint: text,
  provideClusterInfo: z.boolean().nullish(),
  interactiveMode: text,
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  username: text,
  password: text,
  as: text,
  "as-uid": text,
  "as-groups": z.array(z.string()).nullish(),
  "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
  exec: execSchema.nullish(),
  "auth-provider": z.object({ name: z.string(), config: z.record(z.string(), z.unknown()).nullish() }).nullish(),
});

const contextSchema = z.object({ cluster: name.nullish(), user: name.nullish(), namespace: name.nullish() });

const fileSchema = z.object({
  "current-context": name.nullish(),
  contexts: z.array(z.object({ name, context: contextSchema.nullish() })).nullish(),
  clusters: z.array(z.object({ name, cluster: clusterSchema.nullish() })).nullish(),
  users: z.array(z.object({ name, user: userSchema.nullish() })).nullish(),
});

export type KubeconfigFile = z.infer<typeof fileSchema>;
export type ClusterEntry = z.infer<typeof clusterSchema>;
export type UserEntry = z.infer<typeof userSchema>;
export type ExecEntry = z.infer<typeof execSchema>;

export function readKubeconfig(path: string): KubeconfigFile {
  const file = parseFile(path);
  const absolute = (relative: string | undefined): string | undefined => relative && resolve(dirname(path), relative);
  for (const { cluster } of file.clusters ?? []) {
    if (cluster) cluster["certificate-authority"] = absolute(cluster["certificate-authority"]);
  }
  for (const { user } of file.users ?? []) {
    if (!user) continue;
    for (const key of ["tokenFile", "client-certificate", "client-key"] as const) user[key] = absolute(user[key]);
    // A bare name is looked for on PATH.
    if (user.exec?.command.includes("/")) user.exec.command = resolve(dirname(path), user.exec.command);
  }
  return file;
}

function parseFile(path: string): KubeconfigFile {
  try {
    // Warnings and pretty errors quote the file, which holds secrets.
    const options = { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
    return fileSchema.parse(parse(readFileSync(path, "utf8"), options) ?? {});
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const cause = issue ? `${issue.path.join(".") || "its content"}: ${issue.message}` : messageOf(error);
    throw new KubeconfigError(`cannot read the kubeconfig ${path}: ${cause.replace(/: ".*/s, "")}`);
  }
}

/** Certificates and keys are given inline, which wins, or as a file. */
export function readPem(data: string | undefined, file: string | undefined): string | undefined {
  return data === undefined ? file && readFileSync(file, "utf8") : Buffer.from(data, "base64").toString();
}
