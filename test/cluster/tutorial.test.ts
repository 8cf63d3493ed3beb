// Runs the tutorial as written, in one shell. A `yaml` block is the file that its first line names, each line of an `sh`
// block must succeed unless its comment says otherwise, and a `text` block is part of what the block before it prints.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { removeNamespace } from "../../tools/testcluster/namespaces.ts";
import { startProcess } from "../../tools/testcluster/process.ts";
import { temporaryFolder } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { testKubeconfig } from "../support/cluster/environment.ts";

const BLOCKS = [...readFileSync("docs/tutorial.md", "utf8").matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(
  ([, language, text]) => ({ language, text, lines: text.split("\n").filter(Boolean) }),
);
const PREAMBLE = "exec 2>&1; trap 'kill $(jobs -p) 2>/dev/null' EXIT";
const END_OF_BLOCK = "-- end of block --";

function checked(command: string) {
  const status = /# exits with (\d+)$/.exec(command)?.[1] ?? 0;
  return `${command}\n[ $? = ${status} ] || exit 1`;
}

function withoutNamesAndTimes(line: string) {
  return line.replace(/report-\w{5}\b/, "report").replace(/ (in|after) (\d+m ?)?[\d.]+m?s/, "");
}

test("the tutorial's commands work, and print what it shows", { timeout: 300_000 }, async () => {
  const [folder, bin] = [temporaryFolder(), temporaryFolder()];
  symlinkSync(inject("wakeless"), join(bin, "wakeless"));
  for (const { text, lines } of BLOCKS.filter(({ language }) => language === "yaml")) {
    writeFileSync(join(folder, lines[0].replace("# ", "")), text);
  }
  const script = BLOCKS.flatMap(({ language, lines }) => [
    ...(language === "sh" ? lines.map(checked) : []),
    `echo "${END_OF_BLOCK}"`,
  ]);

  const shell = startProcess("bash", ["-c", [PREAMBLE, ...script].join("\n")], {
    cwd: folder,
    env: {
      ...process.env,
      PATH: `${bin}:${process.env.PATH}`,
      KUBECONFIG: testKubeconfig(),
      WAKELESS_HOME: temporaryFolder(),
      WAKELESS_CONTEXT: undefined,
      CI: undefined,
    },
  });
  onTestFinished(async () => {
    shell.signal("SIGTERM");
    await removeNamespace(api, "tutorial");
  });
  const { exitCode, stdout } = await shell.exit;
  expect(exitCode, stdout).toBe(0);

  const printed = stdout.split(END_OF_BLOCK).map((output) => output.split("\n").map(withoutNamesAndTimes));
  const shown = [...BLOCKS.entries()].filter(([, { language }]) => language === "text");
  expect(shown).not.toHaveLength(0);
  for (const [index, { lines }] of shown) {
    expect(printed[index - 1]).toEqual(expect.arrayContaining(lines.map(withoutNamesAndTimes)));
  }
});
