import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { raw } from "jq-wasm";
import { expect, inject, test } from "vitest";
import { expectCompleteSbom } from "../support/sbom.ts";

const text = readFileSync(join(dirname(inject("wakeless")), "wakeless.cdx.json"), "utf8");
const versionOf = (name: string) => JSON.parse(text).components.find((each) => each.name === name)?.version;

test("the SBOM is valid, and has every bundled package", async () => {
  await expectCompleteSbom(text);
});

test("it has the jq that is compiled into jq-wasm, and that release's Oniguruma", async () => {
  const [version] = /\d+\.\d+\.\d+/.exec(await raw({}, ".", ["--version"]));
  expect(versionOf("jq")).toBe(version);
  expect(versionOf("oniguruma")).toBe({ "1.7.1": "6.9.8" }[version] ?? "that of the new jq");
});

test("it has no tool that only builds or tests, and nothing that differs between builds", () => {
  expect(["esbuild", "rolldown", "typescript", "vitest"].filter(versionOf)).toEqual([]);
  expect(text).not.toMatch(/timestamp|serialNumber|node_modules/);
});
