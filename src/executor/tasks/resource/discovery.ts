// Asks the API server where it serves a kind.
import * as z from "zod";
import { hasStatus } from "../../../kube/api-error.ts";
import type { Resource } from "../../../kube/resources.ts";
import { messageOf } from "../../../util/errors.ts";
import { UnfitObjectError } from "./errors.ts";
import type { Send } from "./requests.ts";

export interface ServedKind extends Resource {
  readonly kind: string;
  readonly isNamespaced: boolean;
  /** What kubectl accepts for it, in lower case. */
  readonly aliases: readonly string[];
}

const groupsSchema = z.object({
  groups: z.array(z.object({ name: z.string(), versions: z.array(z.object({ version: z.string() })) })),
});
const resourcesSchema = z.object({
  resources: z.array(
    z.object({
      name: z.string(),
      kind: z.string(),
      namespaced: z.boolean(),
      singularName: z.string().default(""),
      shortNames: z.array(z.string()).default([]),
    }),
  ),
});

/** `apiVersion` must have been checked, since it becomes part of a path. */
export async function findKind(send: Send, apiVersion: string, kind: string): Promise<ServedKind> {
  const served = (await kindsIn(send, apiVersion)).find((candidate) => candidate.kind === kind);
  if (!served) throw new UnfitObjectError(`the cluster does not serve the kind ${kind} in ${apiVersion}`);
  return served;
}

/** By `pod`, `po`, `jobs.batch` or `jobs.v1.batch`. As with kubectl, the first group that the server lists wins. */
export async function findType(send: Send, type: string): Promise<ServedKind> {
  const [alias = "", ...qualifiers] = type.toLowerCase().split(".");
  const qualifier = qualifiers.join(".");
  const findIn = async (apiVersion: string): Promise<ServedKind | undefined> =>
    (await kindsIn(send, apiVersion)).find(({ aliases }) => aliases.includes(alias));

  const core = ["", "v1", "v1."].includes(qualifier) ? await findIn("v1") : undefined;
  if (core) return core;
  const { groups } = groupsSchema.parse(await send({ method: "GET", path: "/apis" }));
  for (const { name, versions } of groups) {
    for (const { version } of versions) {
      if (!["", name, `${version}.${name}`].includes(qualifier)) continue;
      // A later group may have a type of the same name, so one that cannot be read is not passed over.
      const served = await findIn(`${name}/${version}`).catch((cause: unknown) => {
        const advice = `Name the group too, as in jobs.batch`;
        throw new Error(`cannot tell whether ${name} serves ${type}: ${messageOf(cause)}. ${advice}`, { cause });
      });
      if (served) return served;
    }
  }
  throw new Error(`the cluster does not serve the type "${type}"`);
}

async function kindsIn(send: Send, apiVersion: string): Promise<ServedKind[]> {
  const path = apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const answer = await send({ method: "GET", path }).catch((error: unknown) => {
    if (hasStatus(error, 404)) return { resources: [] };
    throw error;
  });
  return resourcesSchema
    .parse(answer)
    .resources.filter(({ name }) => !name.includes("/"))
    .map(({ name, kind, namespaced, singularName, shortNames }) => ({
      apiVersion,
      plural: name,
      kind,
      isNamespaced: namespaced,
      aliases: [name, singularName, kind.toLowerCase(), ...shortNames].filter(Boolean),
    }));
}
