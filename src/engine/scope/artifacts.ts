// Handing artifacts from one step to the next. Only their locations travel: pods move the files.
import { parseJson } from "../../expression/json.ts";
import { extendScope, type Variables } from "../../expression/layers.ts";
import { Budget } from "../../expression/limits.ts";
import type { Scope } from "../../expression/scope.ts";
import { findTags, type Render, substitute } from "../../expression/tags.ts";
import { asData, partsOf } from "../../expression/text.ts";
import { isMap, toText } from "../../expression/value.ts";
import { addressOf, keyedPartOf, type KeyedStore, withKey } from "../../model/children/address.ts";
import { urlBelow } from "../../model/children/repository.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { type Artifact, artifactSchema } from "../../model/manifest/schema/artifacts.ts";
import type { Arguments } from "../../model/manifest/schema/parameters.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { StoredArtifact } from "../../model/run/stored-run.ts";
import { isCallers, resolveExpression, resolveFully, resolveKnown } from "./resolve.ts";

/** Where an artifact is, and how it is packed. */
type Location = Pick<Artifact, KeyedStore | "http" | "git" | "raw" | "archive">;

interface ArtifactArgument {
  readonly name: string;
  readonly optional: boolean | undefined;
  /** If it is nowhere, the reason. */
  readonly found: Location | string;
  /** Set if a handler is to run without it. */
  readonly isExcused: boolean;
}

/** A stored input keeps the tags that only its pod can resolve. Beside them, this one stands for a brace in data. */
const BRACE = "wakeless.brace";

/** Resolves the tags that are left in a stored input artifact, or in a part of one. */
export function resolveInput<T>(input: T, scope: Scope): T {
  return resolveKnown(input, extendScope(scope, new Map([[BRACE, "{"]])));
}

/** Those that the template takes. */
export function artifactArguments({ inputs }: Template, args: Arguments | undefined, scope: Scope): ArtifactArgument[] {
  return (args?.artifacts ?? []).flatMap((argument) => {
    const name = substitute(argument.name ?? "", scope, isCallers);
    if (!inputs?.artifacts?.some((input) => input.name === name)) return [];
    const found = prefixError(`arguments.artifacts.${name}`, () => locate(argument, scope));
    return {
      name,
      optional: argument.optional,
      found,
      isExcused: typeof found === "string" && isExcused(argument, scope),
    };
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
      typeof given === "object" ? given : prefixError(`inputs.artifacts.${name}`, () => locate(input, scope));
    const placed = { name, path: forPod(path, scope), mode, recurseMode, optional };
    if (typeof found === "object") return { ...found, archive: found.archive ?? archive, ...placed };
    if (input.optional) return placed;
    if (argument?.isExcused ?? isExcused(input, scope)) return { ...placed, optional: true };
    throw new TemplateError(
      `inputs.artifacts.${name} was not supplied${typeof given === "string" ? `: ${given}` : ""}`,
    );
  });
}

/** Those of a steps or DAG template, which hands on what its steps made. */
export function outputArtifacts(template: Template, scope: Scope): StoredArtifact[] {
  return (template.outputs?.artifacts ?? []).flatMap((output) =>
    prefixError(`outputs.artifacts.${output.name}`, (): StoredArtifact[] => {
      const { optional, globalName } = output;
      const name = resolveFully(output.name ?? "", scope);
      const found = locate(output, scope);
      if (typeof found === "object")
        return [{ ...resolveInput(found, scope), name, globalName: resolveFully(globalName, scope) }];
      if (optional || isExcused(output, scope)) return [];
      throw new TemplateError(found);
    }),
  );
}

function locate(artifact: Artifact, scope: Scope): Location | string {
  const reference = artifact.fromExpression || artifact.from;
  const origin = reference ? follow(artifact, scope) : forPod(artifact, scope);
  const { http, git, raw, archive } = origin ?? {};
  const keyed = origin && keyedPartOf(origin);
  if (!keyed && !http && !git && !raw) return reference ? `${reference} gives no artifact` : "it has no location";
  const location = { ...keyed, http, git, raw, archive: artifact.archive ?? archive };
  return artifact.subPath ? descend(location, resolveFully(artifact.subPath, scope, quoted)) : location;
}

function follow({ from = "", fromExpression }: Artifact, scope: Scope): Artifact | undefined {
  const name = fromExpression ? "" : referenceIn(from, scope);
  const value = fromExpression ? resolveExpression(fromExpression, scope) : scope.get(name);
  if (value === undefined || value === null) return undefined;
  const budget = new Budget(scope.allowance);
  // An input is quoted already. All else is data.
  const reviver = (_: string, member: unknown): unknown =>
    typeof member === "string" && !name.startsWith("inputs.")
      ? quoted(asData(fromExpression ? member.replaceAll(`{{${BRACE}}}`, "{") : member), [], budget)
      : member;
  const { data } = artifactSchema.loose().safeParse(isMap(value) ? JSON.parse(toText(value), reviver) : undefined);
  if (!data) throw new TemplateError(`${fromExpression || from} is not an artifact`);
  return data;
}

/** Whether a handler refers to an output that was never stored, and is to run without it. */
function isExcused({ from, fromExpression }: Artifact, scope: Scope): boolean {
  if (!scope.standIn) return false;
  if (fromExpression) return resolveExpression(fromExpression, scope) === undefined;
  return from !== undefined && scope.standIn(referenceIn(from, scope)) !== undefined;
}

function forPod<T>(written: T, scope: Scope): T {
  return substitute(written, scope, isCallers, quoted);
}

const quoted: Render = (text, _, budget) => {
  if (text.data.length === 0 || !text.value.includes("{{")) return text.value;
  // Each character may be a brace.
  budget.spend(2 * text.value.length);
  return Array.from(partsOf(text), ([part, isData]) => (isData ? part.replaceAll("{", `{{${BRACE}}}`) : part)).join("");
};

/** The name between the outer braces, which may be built from tags itself. */
function referenceIn(from: string, scope: Scope): string {
  const name = from.trim().replace(/^\{\{(.*)\}\}$/s, "$1");
  return (findTags(name).length > 0 ? resolveFully(name, scope) : name).trim();
}

function descend(location: Location, subPath: string): Location {
  const { http } = location;
  const address = addressOf(location);
  const parts = subPath.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..")) throw new TemplateError(`subPath '${subPath}' leads out of the artifact`);
  if (address) return withKey(location, [address.key.replace(/\/+$/, "") || [], parts].flat().join("/"));
  if (!http) throw new TemplateError("subPath does not work on a git or raw artifact");
  return { ...location, http: { ...http, url: urlBelow(http.url, parts) } };
}

/** `prefix.<name>` for each artifact, as a map that `from` and `fromExpression` can hand on. */
export function artifactVariables(prefix: string, artifacts: readonly StoredArtifact[] = []): Variables {
  return new Map(
    artifacts.map((artifact) => [`${prefix}.${artifact.name}`, () => parseJson(JSON.stringify(artifact))]),
  );
}
