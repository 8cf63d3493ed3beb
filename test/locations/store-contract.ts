// What holds for every store with keys: the folder of local runs, and each kind of server.
import { randomBytes, randomUUID } from "node:crypto";
import { chmodSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { deleteArtifact, listKeys, saveArtifact } from "../../src/locations/artifacts.ts";
import { type KeyedLocation, keyOf, withKey } from "../../src/model/children/address.ts";
import { bench, beneath } from "./support.ts";

const FILES = {
  "plain.txt": "one",
  empty: "",
  "deep/er/ünï cödé + ?#%41.txt": "two",
  [`${"long".repeat(40)}/${"name".repeat(40)}`]: "three",
  "007": "digits",
};
const ODDITIES = { link: "-> deep/er", far: `-> /${"x/".repeat(80)}y`, "hollow/": "" };
const none = { archive: { none: {} } };

export interface Subject {
  /** Its key, if it has one, is the folder that the tests use. */
  location: KeyedLocation;
  secrets?: Record<string, string>;
}

export function storeContract(store: () => Subject, { hasMarks = true } = {}) {
  function open() {
    const { location, secrets } = store();
    const prefix = [keyOf(location) ?? [], randomUUID()].flat().join("/");
    const place = bench(secrets);
    const key = (name: string) => withKey(location, `${prefix}/${name}`);
    const keys = async () => (await listKeys(key(""), place.context)).map((each) => each.slice(prefix.length + 1));
    return { ...place, key, keys };
  }

  test.for([
    ["tar", undefined],
    ["tar with no compression", { tar: { compressionLevel: 0 } }],
    ["zip", { zip: {} }],
  ] as const)("%s brings back a folder with its links and modes, and a file as a file", async ([, archive]) => {
    const { write, read, save, fetch, key, at, modeOf } = open();
    write(beneath("source", { ...FILES, ...ODDITIES }));
    chmodSync(at("source/plain.txt"), 0o751);
    await save({ ...key("folder"), archive }, "source");
    await save({ ...key("file"), archive }, "source/plain.txt");
    await fetch({ ...key("folder"), archive }, "target/folder");
    await fetch({ ...key("file"), archive }, "target/file");
    expect(read("target")).toEqual({ ...beneath("folder", { ...FILES, ...ODDITIES }), file: "one" });
    expect([modeOf("target/folder/plain.txt"), modeOf("target/file")]).toEqual([0o751, 0o751]);
  });

  test("none stores one object for each file, so that a longer key picks a part", async () => {
    const { write, read, save, fetch, key, keys } = open();
    write({ ...beneath("source", { ...FILES, ...ODDITIES }), other: "no part of it" });
    await save({ ...key("out"), ...none }, "source");
    await save({ ...key("outer"), ...none }, "other");
    expect(await keys()).toEqual([...Object.keys(beneath("out", FILES)), "outer"].sort());
    for (const [name, part] of Object.entries({ all: "out", slash: "out/", sub: "out/deep", one: "out/plain.txt" })) {
      await fetch(key(part), name);
    }
    expect([read("all"), read("slash")]).toEqual(Array(2).fill({ ...FILES, ...ODDITIES }));
    expect([read("sub"), read("one")]).toEqual([{ "er/ünï cödé + ?#%41.txt": "two" }, { "": "one" }]);
  });

  test("none brings back a folder that is empty, until it is deleted", async () => {
    const { write, read, save, fetch, key, context } = open();
    const artifact = { ...key("out"), ...none };
    write({ "source/": "" });
    await save(artifact, "source");
    await fetch(artifact, "target/again");
    expect(read("target")).toEqual({ "again/": "" });
    await deleteArtifact(artifact, context);
    expect(await fetch({ ...artifact, optional: true }, "gone")).toBe("missing");
  });

  test.for([none, {}])("a file of several parts arrives intact (%o)", async (archive) => {
    const { write, save, fetch, key, at } = open();
    const content = randomBytes(16 * 1024 * 1024);
    write({ large: content });
    await save({ ...key("large"), ...archive }, "large");
    await fetch(key("large"), "again");
    expect(readFileSync(at("again")).equals(content)).toBe(true);
  });

  test("an optional part of a folder is missing only while the folder is there", async () => {
    const { write, save, fetch, key } = open();
    const part = { ...key("out/absent"), optional: true, partOf: keyOf(key("out")) };
    await expect(fetch(part, "target/a")).rejects.toThrow(/^nothing is stored at .*\/out"?$/);
    write(beneath("source", FILES));
    await save({ ...key("out"), ...none }, "source");
    expect(await fetch(part, "target/a")).toBe("missing");
  });

  test("what is absent is an error unless it is optional, and leaves nothing", async () => {
    const { read, save, fetch, key, keys } = open();
    await expect(fetch(key("absent"), "target/a")).rejects.toThrow(/^nothing is stored at .*\/absent/);
    expect(await fetch({ ...key("absent"), optional: true }, "target/a")).toBe("missing");
    expect(await save(key("absent"), "nowhere")).toBe("missing");
    expect([read("target"), await keys()]).toEqual([{}, []]);
  });

  test("deleting takes an artifact's keys and no neighbour's, and can be repeated", async () => {
    const { write, save, fetch, key, keys, context } = open();
    write(beneath("source", FILES));
    const [tree, packed] = [{ ...key("out"), ...none }, key("out.tgz")];
    for (const artifact of [tree, packed, key("out2")]) await save(artifact, "source");
    for (const artifact of [tree, packed, tree, packed]) await deleteArtifact(artifact, context);
    expect(await keys()).toEqual(["out2"]);
    expect(await fetch({ ...tree, optional: true }, "gone")).toBe("missing");
    await expect(deleteArtifact(withKey(tree, "/"), context)).rejects.toThrow("never deleted");
  });

  test("deleting an archive leaves a folder that has taken its key", async () => {
    const { write, save, key, keys, context } = open();
    write({ "source/a": "1" });
    await save({ ...key("out"), ...none }, "source");
    await deleteArtifact(key("out"), context);
    expect(await keys()).toEqual(["out/a"]);
  });

  test.runIf(hasMarks)("a run deletes only what has its own mark", async () => {
    const { write, at, key, keys, context } = open();
    write({ small: "x", large: Buffer.alloc(16 * 1024 * 1024) });
    const stored = [
      ["mine", "small"],
      ["mine", "large"],
      ["theirs", "small"],
      [undefined, "small"],
    ] as const;
    for (const [owner, file] of stored) {
      await saveArtifact({ ...key(`out/${owner}-${file}`), ...none }, at(file), { ...context, owner });
    }
    await deleteArtifact({ ...key("out"), ...none }, context, { uid: "mine", hasUnmarked: false });
    expect(await keys()).toEqual(["out/theirs-small", "out/undefined-small"]);
  });
}
