import { inputs, parameters, shell, SHELL_IMAGE } from "../support/workflows.ts";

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

/** A script that ends only when it is told to. */
export const FOR_EVER = "trap 'exit 143' TERM; sleep 600 & wait";

/** A sidecar, an init container or a member of a container set. */
export function helping(name: string, script: string, fields = {}) {
  return { name, image: SHELL_IMAGE, command: ["sh", "-c", script], ...fields };
}

/** These templates, after one that calls them all at once. */
export function sideBySide(...templates: { name: string }[]) {
  return [{ name: "main", steps: [templates.map(({ name }) => ({ name, template: name }))] }, ...templates];
}
