// Has the built command run one step, and keeps the code that V8 compiled for it beside the command.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CODE_CACHE_FILE } from "../../src/cli/launcher/files.ts";
import { messageOf } from "../../src/util/errors.ts";

const WORKFLOW = `
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { generateName: warm-up- }
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - { name: greet, template: say, arguments: { parameters: [{ name: word, value: "hello" }] } }
    - name: say
      inputs: { parameters: [{ name: word }] }
      container: { image: busybox, command: [echo, "{{inputs.parameters.word}}"] }
`;

export function warmUp(folder: string): void {
  const home = mkdtempSync(join(tmpdir(), "wakeless-warm-up-"));
  try {
    const [manifest, made] = [join(home, "workflow.yaml"), join(home, CODE_CACHE_FILE)];
    writeFileSync(manifest, WORKFLOW);
    execFileSync(process.execPath, [join(folder, "wakeless.js"), "run", manifest, "--runtime", "host"], {
      env: { PATH: process.env["PATH"], WAKELESS_HOME: home },
      stdio: "pipe",
    });
    // Not a copy, which only its owner could read.
    if (existsSync(made)) writeFileSync(join(folder, CODE_CACHE_FILE), readFileSync(made));
  } catch (error) {
    console.warn(`The command could not run a step here, so its first run will be slower: ${messageOf(error)}`);
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
