import { inputs, parameters, shell } from "../support/workflows.ts";

/** Prints its input `text`. It goes by way of the environment, so the shell never reads it. */
export const SAY = shell("say", 'printf "%s\\n" "$TEXT"', {
  ...inputs("text"),
  container: { env: [{ name: "TEXT", value: "{{inputs.parameters.text}}" }] },
});

export const FAIL = shell("fail", "exit 3");

/** A step or task that calls `SAY`. */
export function saying(name: string, text: unknown, fields = {}) {
  return { name, template: "say", arguments: parameters({ text }), ...fields };
}

/** `{ outputs: ... }` for a steps or DAG template, from tags. Naming a result here is also what gets it captured. */
export function exporting(tags: Record<string, string>) {
  const exported = Object.entries(tags).map(([name, parameter]) => ({ name, valueFrom: { parameter } }));
  return { outputs: { parameters: exported } };
}

/** `{ outputs: ... }` for a pod template, from the files with these names in its working folder. */
export function fromFiles(...names: string[]) {
  return { outputs: { parameters: names.map((name) => ({ name, valueFrom: { path: name } })) } };
}
