import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { deleteArtifact } from "../../src/locations/artifacts.ts";
import { bench, secret, serve } from "./support.ts";

test("Artifactory gets the login and the checksum, and its own checksum is held against what it sends", async () => {
  const { write, read, save, fetch } = bench({ user: "me", password: "pass word" });
  const stored = { bytes: Buffer.alloc(0), md5: "" };
  const origin = await serve(async (request, response) => {
    if (request.headers.authorization !== `Basic ${btoa("me:pass word")}`) return response.writeHead(401).end();
    if (request.method === "GET") return response.setHeader("x-checksum-md5", stored.md5).end(stored.bytes);
    Object.assign(stored, { bytes: await buffer(request), md5: request.headers["x-checksum-md5"] });
    return response.writeHead(201).end();
  });
  const artifactory = {
    url: `${origin}/generic/a`,
    usernameSecret: secret("user"),
    passwordSecret: secret("password"),
  };
  write({ file: "x" });
  await save({ artifactory }, "file");
  await fetch({ artifactory }, "again");
  expect([read("again"), stored.md5]).toEqual([{ "": "x" }, createHash("md5").update(stored.bytes).digest("hex")]);
  stored.bytes = Buffer.from("rotten");
  await expect(fetch({ artifactory }, "again")).rejects.toThrow("does not match the checksum");
  await expect(fetch({ artifactory: { url: artifactory.url }, optional: true }, "again")).rejects.toThrow("401");
});

/** It holds one folder, with the file `a;b`. */
async function folderAt(key: string) {
  const deleted: string[] = [];
  const entry = (path: string, type: string) =>
    `<response><href>${path}</href><propstat><prop><resourcetype>${type}</resourcetype></prop></propstat></response>`;
  const listing = `<multistatus>${entry(key, "<collection/>")}${entry(`${key}/a%3Bb`, "")}</multistatus>`;
  const origin = await serve(({ method, url }, response) => {
    if (method === "DELETE") deleted.push(url);
    response.end(listing);
  });
  const artifact = { name: "a", artifactory: { url: origin + key }, archive: { none: {} } };
  const owner = { uid: "0f-1e", generatedName: "build-x7k2p", hasUnmarked: false };
  return { deleted, collect: () => deleteArtifact(artifact, bench().context, owner) };
}

test("a folder that others may store in is not collected", async () => {
  const { deleted, collect } = await folderAt("/repo/releases");
  await expect(collect()).rejects.toThrow("/repo/releases may hold files of others");
  expect(deleted).toEqual([]);
});

test.each(["/repo/build-x7k2p/out", "/repo/0f-1e"])("the folder %s is the run's own, and is collected", async (key) => {
  const { deleted, collect } = await folderAt(key);
  await collect();
  expect(deleted).toEqual([`${key}/a%3Bb`]);
});
