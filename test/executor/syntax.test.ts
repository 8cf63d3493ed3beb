import { describe, expect, it } from "vitest";
import { outputFiles } from "../../src/executor/tasks/resource/outputs.ts";
import { fromPlain } from "../../src/expression/json.ts";
import { parseCondition } from "../../src/model/manifest/resource/conditions.ts";
import { parseFlags } from "../../src/model/manifest/resource/flags.ts";

const OBJECT = {
  metadata: { name: "pi", labels: { "app.kubernetes.io/name": "maths" }, managedFields: [{}] },
  status: {
    succeeded: 3,
    phase: "Done",
    conditions: [
      { type: "Ready", status: "False" },
      { type: "Complete", status: "True" },
    ],
  },
};

describe("a resource template's conditions", () => {
  it.each([
    ["status.succeeded > 2, status.succeeded < 3", [true, false]],
    ["status.phase == Done,status.phase=done,status.phase != Done", [true, false, false]],
    ["status.phase in (Idle, Done), status.phase notin (Idle, Done)", [true, false]],
    ["status.failed > 0, status.failed != 0, status.failed, !status.failed", [false, true, false, true]],
    ["status.conditions.1.type == Complete, status.conditions.# == 2", [true, true]],
    [String.raw`metadata.labels.app\.kubernetes\.io/name == maths`, [true]],
  ])("reads %s", (condition, met) => {
    expect(parseCondition(condition).map((each) => each.isMetBy(fromPlain(OBJECT)))).toEqual(met);
  });

  it.each(["status.succeeded >= 1", "status.phase > Done", "status.* == x", "a == b,"])("refuses %s", (condition) => {
    expect(() => parseCondition(condition)).toThrow(/requirement|whole number|keys and indexes/);
  });
});

describe("a resource template's outputs", () => {
  const read = async (query: object, objects = [OBJECT]) =>
    (await outputFiles([{ path: "p", ...query }], objects, false)).p;

  it.each([
    [{ jsonPath: "{.metadata.name}/{.status.succeeded}{.status.absent}" }, "pi/3"],
    [{ jsonPath: '{.status.conditions[?(@.type=="Complete")].status}' }, "True"],
    [{ jsonPath: "{.status.conditions[*].type} {.status.conditions[-1:].type}" }, "Ready Complete Complete"],
    [{ jsonPath: '{range .status.conditions[*]}{.type}{"\\n"}{end}' }, "Ready\nComplete\n"],
    [{ jsonPath: String.raw`{.metadata.labels.app\.kubernetes\.io/name}` }, "maths"],
    [{ jsonPath: "{.status.conditions[0]}" }, '{"status":"False","type":"Ready"}'],
    [{ jqFilter: ".status.conditions[] | .type" }, "Ready\nComplete"],
    [{ jqFilter: ".metadata | keys" }, '["labels","name"]'],
    [{ jqFilter: "-.status.succeeded # negated" }, "-3"],
  ])("reads %j", async (query, value) => {
    expect(await read(query)).toBe(value);
  });

  it("reads several objects as a list", async () => {
    expect(await read({ jsonPath: "{.items[*].metadata.name}" }, [OBJECT, OBJECT])).toBe("pi pi");
  });

  it("names a filter that fails, and leaves the process's exit status alone", async () => {
    await expect(read({ jqFilter: ".metadata.name + 1" })).rejects.toThrow(
      /^jqFilter '.metadata.name \+ 1': .*cannot be added/,
    );
    expect(process.exitCode).toBeUndefined();
  });
});

describe("a resource template's flags", () => {
  it("reads kubectl's spellings", () => {
    expect(parseFlags("delete", ["cm,secret", "-lapp=x", "-n", "other", "--wait=false", "--cascade"])).toEqual({
      options: { selector: "app=x", namespace: "other", wait: "false", cascade: "background" },
      subjects: [{ type: "cm" }, { type: "secret" }],
    });
  });

  it.each([
    ["get", ["pod", "--as=admin"], "does not support the kubectl flag --as"],
    ["create", ["--selector=a"], "does not go with create"],
    ["delete", ["pod"], "give a name, a selector or --all"],
    ["delete", ["pod", "-l", ""], "cannot be ''"],
    ["delete", ["pod", ""], "an argument is empty"],
  ] as const)("refuses to %s with %j", (action, flags, reason) => {
    expect(() => parseFlags(action, flags)).toThrow(reason);
  });
});
