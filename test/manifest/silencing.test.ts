// What `lint` says of mistakes that stop no run, and how a finding is silenced.
import { describe, expect, it } from "vitest";
import { formatDiagnostic } from "../../src/model/manifest/diagnostic.ts";
import { lintFiles } from "../../src/model/manifest/lint/files.ts";
import type { Rule } from "../../src/model/manifest/problem.ts";

const manifest = ({ top = "", above = "", beside = "", entrypoint = "main" } = {}) => `${top}
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: w }
spec:
  entrypoint: ${entrypoint}
  templates:
    - name: main
      ${above}
      failFast: true ${beside}
      container: { image: busybox, working_dir: null }
    - name: unused
      daemon: true
      steps: [[{ name: a, template: gone }]]
`;

function lint(text: string, silenced?: Rule[]) {
  const [report] = lintFiles([{ name: "w.yaml", bytes: Buffer.from(text) }], silenced);
  return {
    ...report!,
    found: report!.diagnostics.map((each) => `${each.position?.line} ${each.severity} ${each.rule}`),
  };
}

const ALL = ["10 warning no-effect", "11 error unknown-field", "13 warning no-effect", "14 error unknown-template"];

describe("lint", () => {
  it("reports what a run does not use as errors, with their rules, and says that the file runs", () => {
    const { found, outcome, diagnostics } = lint(manifest());
    expect([found, outcome]).toEqual([ALL, "unchanged"]);
    expect(formatDiagnostic(diagnostics[3]!)).toContain(
      "undefined (this does not keep a run from starting) [unknown-template]\n",
    );
  });

  it.each([
    [{ beside: "# wakeless-ignore: no-effect" }, ALL.slice(1)],
    [{ above: "# wakeless-ignore: yaml, no-effect" }, ALL.slice(1)],
    [{ beside: "# wakeless-ignore: unknown-field" }, ALL],
    [{ top: "# wakeless-ignore-file: no-effect,unknown-field" }, ALL.slice(3)],
  ])("follows the comment %j", (comments, found) => expect(lint(manifest(comments)).found).toEqual(found));

  it("leaves out the rules that it is given, and still tells that the file cannot run", () => {
    const { found, outcome } = lint(manifest({ entrypoint: "unused" }), ["no-effect", "unknown-template"]);
    expect([found, outcome]).toEqual([[ALL[1]], "stopped"]);
  });
});
