import { expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { list } from "../../src/cli/commands/list.ts";
import { stdout } from "../../src/cli/terminal/terminal.ts";
import { listOf, scriptedApi, workflowObject } from "../kubernetes/scripted-api.ts";

const connect = vi.hoisted(() => vi.fn());
vi.mock("../../src/backends/kubernetes/connect.ts", async (original) => ({ ...(await original()), connect }));

const MESSAGE = "one\u009b2J\u007f\\\u0085\ntwo\u001b]0;title\u0007";

async function listAll(output?) {
  const later = { namespace: "ml", creationTimestamp: "2030-01-02T00:00:00Z" };
  const { client, calls } = scriptedApi([
    listOf([workflowObject({ phase: "Failed", message: MESSAGE })], { continue: "next" }),
    listOf([workflowObject(undefined, later), workflowObject({ phase: "Running", nodes: 3 }, { name: "odd" })]),
  ]);
  connect.mockResolvedValue({ client, context: "test", namespace: "ci" });
  let text = "";
  const write = vi.spyOn(stdout, "write").mockImplementation((more) => void (text += more));
  onTestFinished(() => write.mockRestore());
  expect(await list({ allNamespaces: true, output })).toBe(0);
  return { text, paths: calls.map(({ path }) => path) };
}

test("list -A reads every page of every namespace, and shows a run whose status is absent or damaged", async () => {
  const { text, paths } = await listAll();
  expect(paths).toEqual(Array(2).fill("/apis/argoproj.io/v1alpha1/workflows"));
  expect(text.match(/^\S+ +\S+ +\S+/gm).map((row) => row.split(/ +/))).toEqual([
    ["NAMESPACE", "NAME", "STATUS"],
    ["ml", "run", "Pending"],
    ["ci", "odd", "Running"],
    ["ci", "run", "Failed"],
  ]);
  expect(text).not.toMatch(/[^\P{Cc}\n]/u);
});

test.each([
  ["json", JSON.parse],
  ["yaml", parse],
])("-o %s escapes every control character, and loses none", async (format, read) => {
  const { text } = await listAll(format);
  expect(text).not.toMatch(/[^\P{Cc}\n]/u);
  expect(read(text).at(-1).message).toBe(MESSAGE);
});
