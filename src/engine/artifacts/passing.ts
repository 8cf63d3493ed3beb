// Handing artifacts from one step to the next. Only their locations travel: pods move the files.
import { evaluateExpression } from "../../expression/expr/evaluate.ts";
import type { Scope } from "../../expression/scope.ts";
import { findTags } from "../../expression/tags.ts";
import { isMap, toText } from "../../expression/value.ts";
import { type Artifact, artifactSchema } from "../../manifest/schema/artifacts.ts";
import type { Arguments } from "../../manifest/schema/parameters.ts";
import type { Template } from "../../manifest/schema/template.ts";
import { explainMistake, TemplateError } from "../errors.ts";
import type { StoredArtifact } from "../status/stored-run.ts";
import { resolveArguments, resolveFully } from "../variables/resolve.ts";
import { urlBelow } from "./url.ts";

/** Where an artifact is, and how it is packed. */
type Whereabouts = Pick<Artifact, "s3" | "http" | "git" | "raw" | "archive">;

export interface ArtifactArgument {
  readonly name: string;
  readonly optional: boolean | undefined;
  /** If it is nowhere, the reason. */
  readonly found: Whereabouts | string;
}

export function artifactArguments(args: Arguments | undefined, scope: Scope): ArtifactArgument[] {
  return (args?.artifacts ?? []).map((argument) => {
    const name = resolveArguments(argument.name ?? "", scope);
    const found = explainMistake(`arguments.artifacts.${name}`, () => locate(argument, scope));
    return { name, optional: argument.optional, found };
  });
}

/** The caller's argument comes first, then the input's own location. `scope` has the template's parameters. */
export function inputArtifacts(template: Template, args: readonly ArtifactArgument[], scope: Scope): StoredArtifact[] {
  return (template.inputs?.artifacts ?? []).map((input) => {
    const { name = "", path, mode, recurseMode, archive } = input;
    const argument = args.findLast((candidate) => candidate.name === name);
    const optional = input.optional || argument?.optional || undefined;
    const given = argument?.found;
    const found =
      typeof given === "object" ? given : explainMistake(`inputs.artifacts.${name}`, () => locate(input, scope));
    const placed = { name, path: resolveArguments(path, scope), mode, recurseMode, optional };
    if (typeof found === "object") return { ...found, archive: found.archive ?? archive, ...placed };
    if (input.optional) return placed;
    throw new TemplateError(
      `inputs.artifacts.${name} was not supplied${typeof given === "string" ? `: ${given}` : ""}`,
    );
  });
}

/** Those of a steps or DAG template, which hands on what its steps made. */
export function outputArtifacts(template: Template, scope: Scope): StoredArtifact[] {
  return (template.outputs?.artifacts ?? []).flatMap((output) =>
    explainMistake(`outputs.artifacts.${output.name}`, (): StoredArtifact[] => {
      const { name = "", optional, globalName } = output;
      const found = locate(output, scope);
      if (typeof found === "object") return [{ ...found, name, globalName: resolveFully(globalName, scope) }];
      if (optional) return [];
      throw new TemplateError(found);
    }),
  );
}

function locate(artifact: Artifact, scope: Scope): Whereabouts | string {
  const reference = artifact.fromExpression || artifact.from;
  const origin = reference ? follow(artifact, scope) : resolveArguments(artifact, scope);
  const { s3, http, git, raw, archive } = origin ?? {};
  if (!s3 && !http && !git && !raw) return reference ? `${reference} gives no artifact` : "it has no location";
  const whereabouts = { s3, http, git, raw, archive: artifact.archive ?? archive };
  return artifact.subPath ? descend(whereabouts, resolveFully(artifact.subPath, scope)) : whereabouts;
}

function follow({ from = "", fromExpression }: Artifact, scope: Scope): Artifact | undefined {
  const value = fromExpression
    ? evaluateExpression(resolveFully(fromExpression, scope), scope)
    : scope.get(referenceIn(from, scope));
  if (value === undefined || value === null) return undefined;
  const { data } = artifactSchema.loose().safeParse(isMap(value) ? JSON.parse(toText(value)) : undefined);
  if (!data) throw new TemplateError(`${fromExpression || from} is not an artifact`);
  return data;
}

/** The name between the outer braces, which may be built from tags itself. */
function referenceIn(from: string, scope: Scope): string {
  const name = from.trim().replace(/^\{\{(.*)\}\}$/s, "$1");
  return (findTags(name).length > 0 ? resolveFully(name, scope) : name).trim();
}

function descend(whereabouts: Whereabouts, subPath: string): Whereabouts {
  const { s3, http } = whereabouts;
  const parts = subPath.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..")) throw new TemplateError(`subPath '${subPath}' leads out of the artifact`);
  if (s3) return { ...whereabouts, s3: { ...s3, key: [s3.key?.replace(/\/+$/, "") ?? [], parts].flat().join("/") } };
  if (!http) throw new TemplateError("subPath works only on s3 and http artifacts");
  return { ...whereabouts, http: { ...http, url: urlBelow(http.url, parts) } };
}
