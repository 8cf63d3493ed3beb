/** Keys and list indexes from the root of a document. */
export type Path = (string | number)[];

export interface Problem {
  severity: "error" | "warning";
  path: Path;
  message: string;
  /** The manifest is right, but uses a part of the format that Wakeless refuses. */
  unsupported?: true;
}

export function errorAt(path: Path, message: string): Problem {
  return { severity: "error", path, message };
}

export function warningAt(path: Path, message: string): Problem {
  return { severity: "warning", path, message };
}

export function isError(problem: Pick<Problem, "severity">): boolean {
  return problem.severity === "error";
}

/** As in `spec.templates[0].metadata.labels["example.com/team"]`. */
export function formatPath(path: Path): string {
  return path
    .map((part, index) => {
      if (typeof part === "number" || !/^[\w$-]+$/.test(part)) return `[${JSON.stringify(part)}]`;
      return index === 0 ? part : `.${part}`;
    })
    .join("");
}

/** One line, with the path. */
export function describeProblem({ path, message }: Problem): string {
  const line = message.replaceAll(/[\r\n]\s*/g, " ");
  return path.length === 0 ? line : `${formatPath(path)}: ${line}`;
}
