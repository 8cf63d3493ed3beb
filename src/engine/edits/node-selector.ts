// Argo's node field selectors: `FIELD=VALUE` and `FIELD!=VALUE`, joined by commas. A backslash protects the next character.
import { ActionRefusal } from "../../model/errors.ts";
import { didYouMean } from "../../model/manifest/suggest.ts";
import type { NodeStatus } from "../../model/run/stored-run.ts";

type Field = (node: NodeStatus) => string | undefined;
export type NodeSelector = (node: NodeStatus) => boolean;

const FIELDS = new Map<string, Field>([
  ["displayName", (node) => node.displayName],
  ["name", (node) => node.name],
  ["id", (node) => node.id],
  ["templateName", (node) => node.templateName],
  ["phase", (node) => node.phase],
  ["templateRef.name", (node) => node.templateRef?.name],
  ["templateRef.template", (node) => node.templateRef?.template],
]);

function fieldNamed(name: string): Field {
  const parameter = /^inputs\.parameters\.(.+)\.value$/.exec(name)?.[1];
  if (parameter !== undefined) return (node) => node.inputs?.parameters?.find((each) => each.name === parameter)?.value;
  const field = FIELDS.get(name);
  if (field) return field;
  const hint =
    didYouMean(name, FIELDS.keys()) ||
    `. It can test ${[...FIELDS.keys()].join(", ")} and inputs.parameters.NAME.value`;
  throw new ActionRefusal(`a node selector has no field "${name}"${hint}`);
}

function parseTerm(term: string): NodeSelector {
  const [, name, operator, escaped] = /^([^=!]+)(!=|==|=)(.*)$/s.exec(term) ?? [];
  if (name === undefined || escaped === undefined) {
    throw new ActionRefusal(`"${term}" is not a node selector: write FIELD=VALUE, such as displayName=approve`);
  }
  const field = fieldNamed(name.trim());
  const value = escaped.replaceAll(/\\([\\,=])/g, "$1");
  return (node) => ((field(node) ?? "") === value) === (operator !== "!=");
}

export function parseNodeSelector(text: string): NodeSelector {
  const terms = (text.match(/(?:\\.|[^,])+/gs) ?? [text]).map(parseTerm);
  return (node) => terms.every((matches) => matches(node));
}
