import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, inject, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { candidatesFor } from "../../src/cli/completion/candidates.ts";
import { createProgram } from "../../src/cli/program.ts";
import { manifestJsonSchema } from "../../src/model/manifest/json-schema.ts";
import { temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

const EXAMPLES = join(import.meta.dirname, "../../examples");
const program = createProgram(async () => {});

test.each(
  program
    .createHelp()
    .visibleCommands(program)
    .filter((command) => command.name() !== "help")
    .map((command) => [command.name(), command] as const),
)("the help of %s has an example", (name, command) => {
  let help = "";
  command.configureOutput({ writeOut: (text) => void (help += text) }).outputHelp();
  expect(help).toMatch(new RegExp(`Examples:\n  wakeless ${name}\\b`));
});

test.each([
  [["wh"], ["why"]],
  [["logs", "--f"], ["--follow"]],
  [["run", "--runtime", "s"], ["sandbox"]],
  [["run", "a.yaml", "--output=y"], ["--output=yaml"]],
  [["why", "-n", "ci", ""], ["@latest"]],
  [["completion", "z"], ["zsh"]],
  [["run", ""], []],
])("%j completes to %j", async (words, expected) => {
  expect(await candidatesFor(program, words)).toEqual(expected);
});

test("the bash script completes through the command", () => {
  const script = `wakeless() { "${process.execPath}" "${String(inject("wakeless"))}" "$@"; }
    eval "$(wakeless completion bash)"
    COMP_LINE="wakeless run --runtime=h"; COMP_POINT=\${#COMP_LINE}; _wakeless wakeless h; echo "\${COMPREPLY[*]}"`;
  const env = { ...process.env, WAKELESS_HOME: temporaryFolder() };
  expect(execFileSync("bash", ["-c", script], { encoding: "utf8", env })).toBe("host\n");
});

test("the JSON Schema accepts the examples, and points at a misspelt field however deep", () => {
  const validate = new Ajv({ strict: false }).compile(manifestJsonSchema());
  const documents = readdirSync(EXAMPLES)
    .filter((name) => name.endsWith(".yaml"))
    .flatMap((name) =>
      parseAllDocuments(readFileSync(join(EXAMPLES, name), "utf8")).map((document) => document.toJS()),
    );
  expect(documents.length).toBeGreaterThan(5);
  for (const document of documents) expect(validate(document) || validate.errors).toBe(true);

  const inline = shell("inner", "true", { retryStrategy: { limt: 1 } });
  expect(validate(workflow([{ name: "main", steps: [[{ name: "a", inline }]] }]))).toBe(false);
  expect(validate.errors[0]).toMatchObject({
    instancePath: "/spec/templates/0/steps/0/0/inline/retryStrategy",
    params: { additionalProperty: "limt" },
  });
});
