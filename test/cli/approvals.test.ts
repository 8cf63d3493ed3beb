// Commands reach the run that they name, with values that its enums allow.
import { describe, expect, it } from "vitest";
import { runCli, temporaryFile } from "../support/cli.ts";
import { parameters, shell, workflow } from "../support/workflows.ts";

describe.concurrent("on this machine", () => {
  it("NAME@UID reads and changes that run, and no later one of its name", async () => {
    const file = temporaryFile(workflow([shell("main", "true")], {}, { name: "twin" }));
    const { home } = await runCli(["run", file, "--runtime", "host"]);
    const uidOf = async (name: string) =>
      JSON.parse((await runCli(["get", name, "-o", "json"], { home })).stdout).metadata.uid;
    const earlier = await uidOf("twin");
    await runCli(["run", file, "--runtime", "host"], { home });
    expect(await uidOf(`twin@${earlier}`)).toBe(earlier);
    expect((await runCli(["delete", `twin@${earlier}`], { home })).exitCode).toBe(0);
    expect(await uidOf("twin")).not.toBe(earlier);
  });

  it("a workflow's argument outside its template's enum is refused, in the workflow's own file", async () => {
    const declared = { arguments: { parameters: [{ name: "env", value: "dev", enum: ["dev"] }] } };
    const template = { ...workflow([shell("main", "true")], declared, { name: "base" }), kind: "WorkflowTemplate" };
    const spec = { workflowTemplateRef: { name: "base" }, arguments: parameters({ env: "prod" }) };
    const file = temporaryFile({ ...workflow([]), spec });
    const { exitCode, stderr } = await runCli(["run", file, temporaryFile(template), "--runtime", "host"]);
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining('"prod" is not one of dev')]);
    expect(stderr).toContain(file);
  });
});
