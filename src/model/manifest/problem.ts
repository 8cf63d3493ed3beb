/** Keys and list indexes from the root of a document. */
export type Path = (string | number)[];

/** The names by which findings are told apart, and silenced. */
export const RULES = [
  "dependency",
  "invalid-expression",
  "invalid-name",
  "invalid-value",
  "missing-input",
  "no-effect",
  "not-in-argo",
  "suspect-value",
  "teardown",
  "unchecked-reference",
  "unknown-argument",
  "unknown-field",
  "unknown-template",
  "unknown-variable",
  "unknown-volume",
  "unsupported",
  "yaml",
] as const;

export type Rule = (typeof RULES)[number];

export interface Problem {
  severity: "error" | "warning";
  /** Read `ruleOf`. */
  rule?: Rule;
  /** A mistake that keeps no run from starting. To a run it is a warning, and to `lint` an error. */
  isTolerated?: true;
  path: Path;
  message: string;
  /** The text to point at within the value at `path`, such as one tag of a long script. */
  culprit?: string;
  /** The manifest is right, but uses a part of the format that Wakeless refuses. */
  unsupported?: true;
  /** That part, as the manual names it. */
  feature?: string;
}

export function isError(problem: Pick<Problem, "severity">): boolean {
  return problem.severity === "error";
}

export function ruleOf({ rule, severity, isTolerated }: Pick<Problem, "rule" | "severity" | "isTolerated">): Rule {
  return rule ?? (severity === "error" || isTolerated ? "invalid-value" : "suspect-value");
}

export function tolerated<T extends Problem>(problem: T): T {
  if (!isError(problem)) return problem;
  return {
    ...problem,
    severity: "warning",
    isTolerated: true,
    message: `${problem.message} (this does not keep a run from starting)`,
  };
}

/** As in `spec.templates[0].metadata.labels["example.com/team"]`. */
export function formatPath(path: Path): string {
  return path
    .map((part, index) => {
      if (typeof part === "number") return `[${part}]`;
      if (!/^[\w$-]{1,80}$/.test(part)) return `[${JSON.stringify(elide(part))}]`;
      return index === 0 ? part : `.${part}`;
    })
    .join("");
}

/** One line, with the path. */
export function describeProblem({ path, message }: Problem): string {
  const place = formatPath(path);
  const line = message.replaceAll(/[\r\n]\s*/g, " ");
  return place === "" || line.startsWith(`${place} `) ? line : `${place}: ${line}`;
}

const MAX_QUOTED_LENGTH = 160;

/** Cuts a user's text so that a huge value cannot flood a message. */
export function elide(text: string): string {
  return text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text;
}
