import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { temporaryFolder } from "../support/cli.ts";
import { perform } from "./perform.ts";

function folderWith(...keys: string[]) {
  const folder = temporaryFolder();
  for (const key of keys) {
    mkdirSync(dirname(join(folder, key)), { recursive: true });
    writeFileSync(join(folder, key), key);
  }
  return folder;
}

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.includes("."))
    .sort();

describe("a data template", () => {
  const transform = (...transformations: string[]) =>
    perform(
      { type: "data", source: { s3: { key: "in" } }, transformations },
      { folder: folderWith("in/b.csv", "in/deep/a.csv", "in/c.txt", "inside/d.csv") },
    );

  it("passes the keys under a prefix through each expression in turn", async () => {
    const { stdout } = await transform("filter(data, {# endsWith '.csv'})", "map(data, {# + '.done'})");
    expect(JSON.parse(stdout)).toEqual(["in/b.csv.done", "in/deep/a.csv.done"]);
  });

  it("names the expression that fails", async () => {
    expect(await transform("data", "data + 1")).toMatchObject({
      exitCode: 64,
      message: expect.stringMatching(/^data\.transformation\[1\]: /),
    });
  });
});

describe("an executor task that deletes artifacts", () => {
  it("deletes keys and trees, minds none that is absent, and spares their neighbours", async () => {
    const folder = folderWith("a.tgz", "a.tgz.bak", "tree/x.txt", "tree/deep/y.txt", "trees/z.txt");
    const outcome = await perform(
      { type: "delete-artifacts", store: { s3: {} }, keys: ["a.tgz", "absent.tgz"], trees: ["tree"] },
      { folder },
    );
    expect([outcome.exitCode, filesIn(folder)]).toEqual([0, ["a.tgz.bak", "trees/z.txt"]]);
  });

  it("never empties a store, and deletes what it can beside a key that fails", async () => {
    const folder = folderWith("a.tgz", "b.tgz");
    const outcome = await perform(
      { type: "delete-artifacts", store: { s3: {} }, keys: ["a.tgz"], trees: ["/"] },
      { folder },
    );
    expect([outcome.exitCode, outcome.message]).toEqual([64, "it has no key, and a whole store is never deleted"]);
    expect(filesIn(folder)).toEqual(["b.tgz"]);
  });
});
