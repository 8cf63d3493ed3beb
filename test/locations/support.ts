import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { fetchArtifact, saveArtifact } from "../../src/locations/artifacts.ts";
import type { FetchOptions } from "../../src/locations/fetch.ts";
import type { Artifact } from "../../src/model/manifest/schema/artifacts.ts";

/** Files by their paths. "-> x" is a link, and a path that ends in a slash is an empty folder. */
export type Tree = Record<string, string>;

/** A folder for one test, with a store in it. Every Secret holds `secrets`. */
export function bench(secrets: Record<string, string> = {}) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "wakeless-artifacts-")));
  onTestFinished(() => fs.rmSync(root, { recursive: true, force: true }));
  const at = (path: string) => join(root, path);
  const ending = new AbortController();
  const context = { folder: at("store"), secret: (_: string, key: string) => secrets[key], signal: ending.signal };
  return {
    at,
    context,
    abort: () => ending.abort(),
    write: (tree: Record<string, string | Buffer>) => {
      for (const [name, content] of Object.entries(tree)) {
        fs.mkdirSync(name.endsWith("/") ? at(name) : dirname(at(name)), { recursive: true });
        if (typeof content === "string" && content.startsWith("-> ")) fs.symlinkSync(content.slice(3), at(name));
        else if (!name.endsWith("/")) fs.writeFileSync(at(name), content);
      }
    },
    read: (path: string) => treeAt(at(path)),
    modeOf: (path: string) => fs.statSync(at(path)).mode & 0o7777,
    save: (artifact: Artifact, path: string) => saveArtifact({ path, ...artifact }, at(path), context),
    fetch: (artifact: Artifact, path: string, options?: FetchOptions) =>
      fetchArtifact(artifact, at(path), context, options),
  };
}

function treeAt(path: string, name = ""): Tree {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (stats === undefined) return {};
  if (stats.isSymbolicLink()) return { [name]: `-> ${fs.readlinkSync(path)}` };
  if (!stats.isDirectory()) return stats.isFile() ? { [name]: fs.readFileSync(path, "utf8") } : {};
  const children = fs.readdirSync(path);
  if (children.length === 0) return name === "" ? {} : { [`${name}/`]: "" };
  return Object.assign({}, ...children.map((child) => treeAt(join(path, child), join(name, child))));
}

export function beneath(folder: string, tree: Tree): Tree {
  return Object.fromEntries(Object.entries(tree).map(([name, content]) => [`${folder}/${name}`, content]));
}

export const secret = (key: string) => ({ name: "credentials", key });

type Listener = (...exchange: Parameters<RequestListener>) => unknown;

export function listening(listener: Listener): RequestListener {
  return (request, response) => void listener(request, response);
}

/** Resolves to its origin, on loopback. */
export async function serve(listener: Listener): Promise<string> {
  const server = createServer(listening(listener)).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
