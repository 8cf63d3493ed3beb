// What the declarations of all commands use. Each action imports its own module, so a command loads only what it needs.

/** Carries out a command whose flags have been read. The work resolves to the exit status. */
export type Perform = (work: () => Promise<number>) => Promise<void>;

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  wakeless ${line}`).join("\n")}`;
}
