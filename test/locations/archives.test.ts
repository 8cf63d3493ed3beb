import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { linkSync, readFileSync, statSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar/header";
import { describe, expect, test } from "vitest";
import yazl from "yazl";
import { bench, beneath } from "./support.ts";

type Entry = HeaderData & { text?: string };
const stored = { s3: { key: "archive" } };
const zipped = { ...stored, archive: { zip: {} } };
const file = (path: string, text = "intruder"): Entry => ({ path, type: "File", text });
const symlink = (path: string, linkpath: string): Entry => ({ path, type: "SymbolicLink", linkpath });
const hardLink = (path: string, linkpath: string): Entry => ({ path, type: "Link", linkpath });

function tarOf(...entries: Entry[]) {
  const blocks = entries.flatMap(({ text = "", ...fields }) => {
    const header = Buffer.alloc(512);
    new Header({ mode: 0o644, size: text.length, ...fields }).encode(header);
    return [header, Buffer.from(text), Buffer.alloc((512 - (text.length % 512)) % 512)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

/** The library writes no ".." into a name, so "__" stands for it until the end. */
async function zipOf(...entries: Entry[]) {
  const zip = new yazl.ZipFile();
  for (const { path = "", text, linkpath = "" } of entries) {
    zip.addBuffer(Buffer.from(text ?? linkpath), path, { mode: text === undefined ? 0o120777 : 0o100644 });
  }
  zip.end();
  return Buffer.from((await buffer(zip.outputStream)).toString("latin1").replaceAll("__/", "../"), "latin1");
}

describe("an archive", () => {
  test.for(["gnu", "pax"])("passes to and from the tar command, in the %s format", async (format) => {
    const { write, read, save, fetch, at } = bench();
    const tree = { ["é".repeat(100)]: "long", "sub/file": "short", link: `-> ${"y".repeat(150)}` };
    write({ ...beneath("source", tree), "store/": "", "theirs/": "" });
    linkSync(at("source/sub/file"), at("source/twin"));
    execFileSync("tar", ["-czf", at("store/archive"), `--format=${format}`, "-C", at(""), "source"]);
    await fetch(stored, "ours");
    expect(read("ours")).toEqual({ ...tree, twin: "short" });
    await save(stored, "ours");
    execFileSync("tar", ["-xzf", at("store/archive"), "-C", at("theirs")]);
    expect(read("theirs")).toEqual(beneath("ours", { ...tree, twin: "short" }));
  });

  test("with several entries at its top becomes a folder of them, without set-user-ID bits", async () => {
    const { write, read, fetch, modeOf } = bench();
    write({ "store/archive": tarOf({ ...file("./a", "1"), mode: 0o4755 }, file("b/c", "2")) });
    await fetch(stored, "target");
    expect([read("target"), modeOf("target/a")]).toEqual([{ a: "1", "b/c": "2" }, 0o755]);
  });

  test.for([
    ["a gzipped file that is no tar", async () => gzipSync("text"), undefined],
    ["a zip that is not declared", () => zipOf(file("a")), undefined],
    ["a tar that is declared as none", async () => tarOf(file("a")), { none: {} }],
  ] as const)("is left packed if it is %s", async ([, make, archive]) => {
    const { write, fetch, at } = bench();
    const content = await make();
    write({ "store/archive": content });
    await fetch({ ...stored, archive }, "target");
    expect(readFileSync(at("target"))).toEqual(content);
  });

  test("may list a file again as a hard link to itself, as GNU tar does when given a name twice", async () => {
    const { write, read, fetch } = bench();
    write({ "store/archive": tarOf(file("a", "1"), file("b", "2"), hardLink("a", "a")) });
    await fetch(stored, "target");
    expect(read("target")).toEqual({ a: "1", b: "2" });
  });

  test("that is cut short or damaged is an error, and leaves no part behind", async () => {
    const { write, read, fetch } = bench();
    const whole = tarOf(file("a"), file("b", randomBytes(20_000).toString("hex")));
    write({ "store/archive": whole.subarray(0, -5000) });
    await expect(fetch(stored, "in/target")).rejects.toThrow("unexpected end of file");
    write({ "store/archive": Buffer.concat([whole.subarray(0, -8), Buffer.alloc(4), whole.subarray(-4)]) });
    await expect(fetch(stored, "in/target")).rejects.toThrow("incorrect data check");
    await expect(fetch(zipped, "in/target")).rejects.toThrow(/not a zip file/i);
    write({ "store/archive": "text".repeat(200) });
    await expect(fetch({ ...stored, archive: { tar: {} } }, "in/target")).rejects.toThrow("not a tar archive");
    expect(read("in")).toEqual({});
  });
});

describe("an archive cannot write outside its target", () => {
  /** `make` is given the absolute path of a folder that must stay as it is. */
  async function unpack(make: (outside: string) => Buffer | Promise<Buffer>, artifact = {}) {
    const { write, read, fetch, at, modeOf } = bench();
    write({ "outside/victim": "safe", "store/archive": await make(at("outside")) });
    const modes = ["outside", "outside/victim"].map(modeOf);
    const outcome = await fetch({ ...stored, ...artifact }, "in/target").catch((error: Error) => error.message);
    expect(Object.keys(read("")).filter((name) => !/^in\/(target\/|$)/.test(name))).toEqual([
      "outside/victim",
      "store/archive",
    ]);
    expect([read("outside"), statSync(at("outside/victim")).nlink]).toEqual([{ victim: "safe" }, 1]);
    expect(["outside", "outside/victim"].map(modeOf)).toEqual(modes);
    return { outcome, files: read("in/target") };
  }

  const THROUGH_LINK = "leads through a link";
  test.for<[string, (outside: string) => Entry[], string]>([
    ["..", () => [file("../../../outside/victim")], "would lead outside"],
    [".. further down", () => [file("a/../../../../outside/new")], "would lead outside"],
    ["a file beneath a link", (outside) => [symlink("a", outside), file("a/victim")], THROUGH_LINK],
    ["a relative link", () => [symlink("a", "../../../outside"), file("a/new")], THROUGH_LINK],
    ["a folder's mode", (outside) => [symlink("a", outside), { path: "a/", type: "Directory" }], THROUGH_LINK],
    [
      "a link in place of a folder",
      (outside) => [file("a/b"), symlink("a", outside), file("a/victim")],
      "also a folder",
    ],
    ["a link as its only entry", (outside) => [symlink("a", outside)], "holds only a link"],
    ["a hard link with ..", () => [hardLink("a", "../../../outside/victim"), file("a")], "would lead outside"],
    ["an absolute hard link", (outside) => [hardLink("a", `${outside}/victim`)], "other than a file of the archive"],
    ["a hard link through a link", (outside) => [symlink("a", outside), hardLink("b", "a/victim")], THROUGH_LINK],
    [
      "a hard link to a link",
      (outside) => [symlink("a", `${outside}/victim`), hardLink("b", "a")],
      "other than a file",
    ],
  ])("by %s", async ([, entries, error]) => {
    const unpacked = await unpack((outside) => tarOf(...entries(outside)));
    expect(unpacked).toEqual({ outcome: expect.stringContaining(error), files: {} });
  });

  test("by an absolute name, which is taken as a relative one", async () => {
    const { files } = await unpack((outside) => tarOf(file(`${outside}/victim`), file("other")));
    expect(Object.keys(files)).toContainEqual(expect.stringMatching(/^[^/].*\/outside\/victim$/));
  });

  test("by a file in place of a link, or by the mode of what a link points to", async () => {
    const entries = (outside: string) => [symlink("a", `${outside}/victim`), file("a"), symlink("b", outside)];
    const { files } = await unpack((outside) => tarOf(...entries(outside)), { mode: 0o711, recurseMode: true });
    expect(files).toEqual({ a: "intruder", b: expect.stringMatching(/^-> /) });
  });

  test("if it is a zip", async () => {
    const upwards = await unpack(() => zipOf(file("__/__/__/outside/victim")), zipped);
    expect(upwards.outcome).toContain("invalid relative path");
    const linked = await unpack((outside) => zipOf(symlink("a", outside), file("a/victim")), zipped);
    expect(linked.outcome).toContain(THROUGH_LINK);
  });
});
