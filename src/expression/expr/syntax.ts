import type { Value } from "../value.ts";

export type Node =
  | { readonly kind: "literal"; readonly value: Value }
  | { readonly kind: "list"; readonly members: readonly Node[] }
  | { readonly kind: "map"; readonly entries: readonly (readonly [key: Node, value: Node])[] }
  /** A name from the scope. */
  | { readonly kind: "name"; readonly name: string }
  /** A name bound by `let`, or one of a predicate's `#`, `#index` and `#acc`. */
  | { readonly kind: "local"; readonly name: string }
  | { readonly kind: "unary"; readonly operator: string; readonly operand: Node }
  | BinaryNode
  | { readonly kind: "conditional"; readonly condition: Node; readonly ifTrue: Node; readonly ifFalse: Node }
  | { readonly kind: "let"; readonly name: string; readonly value: Node; readonly body: Node }
  | { readonly kind: "sequence"; readonly parts: readonly Node[] }
  | { readonly kind: "call"; readonly name: string; readonly args: readonly (Node | PredicateNode)[] }
  | AccessNode;

export interface BinaryNode {
  readonly kind: "binary";
  readonly operator: string;
  readonly left: Node;
  readonly right: Node;
}

export interface PredicateNode {
  readonly kind: "predicate";
  readonly body: Node;
}

/** A whole chain such as `a.b[c]?.d()` is one node, so that it can be looked up as one flat name. */
interface AccessNode {
  readonly kind: "access";
  readonly target: Node;
  readonly links: readonly Link[];
}

/** An optional link is written `?.`, and ends the chain with nil when it is applied to nil. */
export type Link = { readonly isOptional: boolean } & (
  | { readonly kind: "member"; readonly key: Node }
  | { readonly kind: "slice"; readonly from: Node | undefined; readonly to: Node | undefined }
  | { readonly kind: "method"; readonly name: string; readonly args: readonly Node[] }
);

export interface Program {
  readonly root: Node;
  /** The functions and the methods that it calls anywhere, taken or not. */
  readonly functions: ReadonlySet<string>;
  readonly methods: ReadonlySet<string>;
}
