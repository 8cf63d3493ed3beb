import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { hasOwner, Ownership } from "../../src/backends/local/store/ownership.ts";
import { askOwner, serveRequests } from "../../src/backends/local/store/requests.ts";
import { temporaryFolder } from "../support/cli.ts";

describe.each([
  ["a short path", "run"],
  ["a path too long for a socket address", "x".repeat(200)],
])("the ownership of a folder with %s", (_, name) => {
  function newFolder() {
    const folder = join(temporaryFolder(), name);
    mkdirSync(folder);
    return folder;
  }

  it("goes to exactly one of many claimants, again and again", async () => {
    const folder = newFolder();
    for (let round = 0; round < 5; round++) {
      expect(await hasOwner(folder)).toBe(false);
      const owners = (await Promise.all(Array.from({ length: 12 }, () => Ownership.claim(folder)))).filter(Boolean);
      expect(owners).toHaveLength(1);
      expect(await hasOwner(folder)).toBe(true);
      owners[0].release();
    }
  });

  it("cannot be claimed once the folder is gone", async () => {
    expect(await Ownership.claim(join(newFolder(), "gone"))).toBeUndefined();
  });

  it("carries requests, refusals and the news of release", async () => {
    const folder = newFolder();
    const owner = await Ownership.claim(folder);
    const applied = [];
    serveRequests(owner, async ({ change }) => {
      if (change === "stop") throw new Error("the disk is full");
      applied.push(change);
      return "changed";
    });

    await expect(askOwner(folder, { change: "stop" })).rejects.toThrow("the disk is full");
    const { released } = await askOwner(folder, { change: "delete" });
    expect(applied).toEqual(["delete"]);
    owner.release();
    await released;
    expect(await askOwner(folder, { change: "delete" })).toBeUndefined();
  });
});
