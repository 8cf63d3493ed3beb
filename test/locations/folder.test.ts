import { chmodSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { storeContract } from "./store-contract.ts";
import { bench } from "./support.ts";

describe("the folder of local runs", () => {
  storeContract(() => ({ location: { s3: {} } }));

  test("has no key that leads out of it", async () => {
    const { write, read, save, fetch } = bench();
    write({ file: "mine" });
    await expect(save({ s3: { key: "a/../../stolen" } }, "file")).rejects.toThrow("would lead outside");
    await expect(fetch({ s3: { key: "../file" } }, "copy")).rejects.toThrow("would lead outside");
    expect(read("")).toEqual({ file: "mine" });
  });

  test("keeps the earlier file when a save is stopped", async () => {
    const { write, read, save, abort } = bench();
    write({ "store/key": "earlier", file: "later" });
    const saving = save({ s3: { key: "key" } }, "file");
    abort();
    await expect(saving).rejects.toThrow("aborted");
    expect(read("store")).toEqual({ key: "earlier" });
  });
});

describe("an input", () => {
  const tree = { s3: { key: "tree" } };

  test("takes its mode, at the top or throughout", async () => {
    const { write, fetch, modeOf } = bench();
    write({ "store/tree/sub/file": "x" });
    await fetch({ ...tree, mode: 0o700 }, "top");
    await fetch({ ...tree, mode: 0o750, recurseMode: true }, "all");
    expect(["top", "top/sub/file", "all", "all/sub/file"].map(modeOf)).toEqual([0o700, 0o644, 0o750, 0o750]);
    await expect(fetch({ ...tree, mode: 755 }, "decimal")).rejects.toThrow("mode is 755, and must be 0 to 511");
  });

  test("is opened to all for a step whose user is unknown", async () => {
    const { write, save, fetch, modeOf, at } = bench();
    write({ "source/private": "x" });
    chmodSync(at("source/private"), 0o600);
    await save(tree, "source");
    await fetch(tree, "target", { shared: true });
    expect(["target", "target/private"].map(modeOf)).toEqual([0o777, 0o666]);
  });

  test("joins what a volume holds already, and replaces a link there instead of following it", async () => {
    const { write, read, fetch } = bench();
    write({ "store/tree/sub/new": "new", "volume/old": "old", "volume/sub": "-> ../outside", "outside/": "" });
    await fetch(tree, "volume");
    expect([read("volume"), read("outside")]).toEqual([{ old: "old", "sub/new": "new" }, {}]);
  });

  test("can be raw text, which an output cannot", async () => {
    const { read, fetch, save } = bench();
    await fetch({ raw: { data: "grüß\n" } }, "in/text");
    await fetch({ raw: { data: "" } }, "in/empty");
    expect(read("in")).toEqual({ text: "grüß\n", empty: "" });
    await expect(save({ raw: { data: "" } }, "in")).rejects.toThrow("can only be an input");
  });
});
