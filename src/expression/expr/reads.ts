// The names that an expression may read, found without evaluating it.
import { attempt, ExpressionError } from "../errors.ts";
import { parseExpression } from "./parser.ts";
import type { Link, Node, PredicateNode } from "./syntax.ts";

export interface Read {
  /** As many keys as are written out: `a.b['c'][i]` gives a, b and c. */
  readonly path: readonly string[];
  /** It stands before a `??`, and so need not exist. */
  readonly hasFallback: boolean;
}

/** None, if it does not parse. */
export function readsOf(source: string): Read[] {
  const program = attempt(() => parseExpression(source));
  if (program instanceof ExpressionError) return [];
  const reads: Read[] = [];
  const pending: [Node | PredicateNode, hasFallback: boolean][] = [[program.root, false]];
  for (const [node, hasFallback] of pending) {
    if (node.kind === "name") reads.push({ path: [node.name], hasFallback });
    else if (node.kind === "binary" && node.operator === "??")
      pending.push([node.left, true], [node.right, hasFallback]);
    else if (node.kind === "access" && node.target.kind === "name") {
      reads.push({ path: [node.target.name, ...writtenKeys(node.links)], hasFallback });
      for (const operand of node.links.flatMap(operandsOfLink)) pending.push([operand, false]);
    } else for (const operand of operandsOf(node)) pending.push([operand, false]);
  }
  return reads;
}

function writtenKeys(links: readonly Link[]): string[] {
  const keys: string[] = [];
  for (const link of links) {
    if (link.kind !== "member" || link.key.kind !== "literal" || typeof link.key.value !== "string") break;
    keys.push(link.key.value);
  }
  return keys;
}

function operandsOf(node: Node | PredicateNode): readonly (Node | PredicateNode)[] {
  switch (node.kind) {
    case "literal":
    case "name":
    case "local":
      return [];
    case "list":
      return node.members;
    case "map":
      return node.entries.flat();
    case "unary":
      return [node.operand];
    case "binary":
      return [node.left, node.right];
    case "conditional":
      return [node.condition, node.ifTrue, node.ifFalse];
    case "let":
      return [node.value, node.body];
    case "sequence":
      return node.parts;
    case "call":
      return node.args;
    case "predicate":
      return [node.body];
    case "access":
      return [node.target, ...node.links.flatMap(operandsOfLink)];
  }
}

function operandsOfLink(link: Link): readonly Node[] {
  if (link.kind === "slice") return [link.from ?? [], link.to ?? []].flat();
  return link.kind === "member" ? [link.key] : link.args;
}
