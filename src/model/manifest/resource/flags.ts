// A resource template's `flags` are kubectl's arguments. No kubectl runs, so each is parsed here or refused by name.
import { ParseError } from "../../../expression/errors.ts";

export const RESOURCE_ACTIONS = ["create", "apply", "replace", "patch", "get", "delete"] as const;
export type ResourceAction = (typeof RESOURCE_ACTIONS)[number];

interface FlagRule {
  readonly actions: readonly ResourceAction[];
  /** What the flag means with no `=value`. Without this it takes the next argument. */
  readonly alone?: string;
  readonly values?: RegExp;
}

const SWITCH = { alone: "true", values: /^(?:true|false)$/ };
const DURATION = /^(?:0|(?:\d{1,6}(?:\.\d+)?(?:ms|s|m|h))+)$/;
const WRITING = ["create", "apply", "replace", "patch"] as const;
/** With `--force`, the last two delete an object and create it again. */
const DELETING = ["delete", "apply", "replace"] as const;
const FLAGS = {
  namespace: { actions: RESOURCE_ACTIONS, values: /^[a-z\d-]+$/ },
  "all-namespaces": { actions: ["get", "delete"], ...SWITCH },
  selector: { actions: ["get", "delete"], values: /\S/ },
  "field-selector": { actions: ["get", "delete"], values: /\S/ },
  all: { actions: ["delete"], ...SWITCH },
  "ignore-not-found": { actions: ["get", "delete"], ...SWITCH },
  "sort-by": { actions: ["get"], values: /\S/ },
  force: { actions: DELETING, ...SWITCH },
  cascade: { actions: DELETING, alone: "background", values: /^(?:background|foreground|orphan|true|false)$/ },
  wait: { actions: DELETING, ...SWITCH },
  timeout: { actions: DELETING, values: DURATION },
  "grace-period": { actions: DELETING, values: /^(?:-1|\d{1,9})$/ },
  now: { actions: ["delete"], ...SWITCH },
  "dry-run": { actions: [...WRITING, "delete"], alone: "client", values: /^(?:none|client|server|true|false)$/ },
  validate: { actions: ["create", "apply", "replace"], alone: "strict", values: /^(?:strict|warn|ignore|true|false)$/ },
  "field-manager": { actions: WRITING, values: /\S/ },
  "save-config": { actions: ["create", "replace"], ...SWITCH },
  record: { actions: ["create", "apply"], ...SWITCH },
  overwrite: { actions: ["apply"], ...SWITCH },
  "server-side": { actions: ["apply"], ...SWITCH },
  "force-conflicts": { actions: ["apply"], ...SWITCH },
  type: { actions: ["patch"], values: /^(?:strategic|merge|json)$/ },
  subresource: { actions: ["get", "patch"], values: /^(?:status|scale)$/ },
  // These change only what kubectl prints, or how it asks. Argo overrules the first.
  output: { actions: RESOURCE_ACTIONS },
  v: { actions: RESOURCE_ACTIONS, values: /^\d+$/ },
  "request-timeout": { actions: RESOURCE_ACTIONS },
  "no-headers": { actions: ["get"], ...SWITCH },
  "chunk-size": { actions: ["get"], values: /^\d+$/ },
} satisfies Record<string, FlagRule>;
const SHORT_FLAGS: Readonly<Record<string, string>> = {
  n: "namespace",
  A: "all-namespaces",
  l: "selector",
  o: "output",
  v: "v",
};

type FlagName = keyof typeof FLAGS;

export interface Flags {
  readonly options: Readonly<Partial<Record<FlagName, string>>>;
  /** The objects that the arguments name. With no `name`, all of that type that the selectors match. */
  readonly subjects: readonly { readonly type: string; readonly name?: string }[];
}

export class UnknownFlagError extends ParseError {
  readonly flag: string;

  constructor(flag: string) {
    super(`Wakeless does not support the kubectl flag ${flag}`);
    this.flag = flag;
  }
}

export function isResourceAction(action: string): action is ResourceAction {
  return RESOURCE_ACTIONS.some((known) => known === action);
}

/** Throws a `ParseError` that names the argument at fault. */
export function parseFlags(action: ResourceAction, written: readonly string[]): Flags {
  const options: Partial<Record<FlagName, string>> = {};
  const words: string[] = [];
  const rest = [...written];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (!word.startsWith("-")) {
      words.push(word);
      continue;
    }
    const [, long, attached, short = "", joined] = /^--([^=]*)(?:=(.*))?$|^-(.)?=?(.+)?$/s.exec(word) ?? [];
    const name = long ?? SHORT_FLAGS[short] ?? "";
    const label = long === undefined ? `-${short}` : `--${long}`;
    if (!isFlagName(name)) throw new UnknownFlagError(label);
    const rule: FlagRule = FLAGS[name];
    if (!rule.actions.includes(action)) throw new ParseError(`the flag ${label} does not go with ${action}`);
    const value = attached ?? joined ?? rule.alone ?? rest.shift();
    if (value === undefined) throw new ParseError(`the flag ${label} needs a value`);
    if (rule.values && !rule.values.test(value)) throw new ParseError(`the flag ${label} cannot be '${value}'`);
    options[name] = value;
  }
  const subjects = subjectsOf(words);
  checkSubjects(action, { options, subjects });
  return { options, subjects };
}

/** Who is to pretend that the action is carried out, if anyone. */
export function dryRunOf({ options }: Flags): "client" | "server" | undefined {
  const mode = options["dry-run"];
  return mode === "server" ? mode : mode === "client" || mode === "true" ? "client" : undefined;
}

function isFlagName(name: string): name is FlagName {
  return Object.hasOwn(FLAGS, name);
}

/** `TYPE[,TYPE] [NAME...]`, or `TYPE/NAME...`. */
function subjectsOf(words: readonly string[]): Flags["subjects"] {
  const [first, ...names] = words;
  if (first === undefined) return [];
  if (words.some((word) => word.trim() === "")) throw new ParseError("an argument is empty");
  if (!words.some((word) => word.includes("/"))) {
    return first.split(",").flatMap((type) => (names.length > 0 ? names.map((name) => ({ type, name })) : { type }));
  }
  return words.map((word) => {
    const [, type, name] = /^([^/]+)\/([^/]+)$/.exec(word) ?? [];
    if (type === undefined) throw new ParseError(`'${word}' must be TYPE/NAME, like every argument beside it`);
    return { type, name };
  });
}

function checkSubjects(action: ResourceAction, { options, subjects: [subject] }: Flags): void {
  const selects = options.selector !== undefined || options["field-selector"] !== undefined || options.all === "true";
  if (selects && (!subject || subject.name !== undefined)) {
    throw new ParseError("a selector, or --all, goes with a type and no name");
  }
  if (options["all-namespaces"] === "true" && (!subject || subject.name !== undefined)) {
    throw new ParseError("--all-namespaces goes with a type and no name");
  }
  if (!subject) return;
  if (action !== "get" && action !== "delete" && action !== "patch") {
    throw new ParseError(`${action} takes its objects from the manifest, so '${subject.type}' is not understood`);
  }
  if (subject.name === undefined && action !== "get" && !selects) {
    throw new ParseError(
      `to ${action} ${subject.type}, give a name${action === "delete" ? ", a selector or --all" : ""}`,
    );
  }
}
