// A pull-only OCI registry that answers every image name with a stand-in, so manifests run unchanged offline.
// Its argument is the folder of layers that make-images wrote.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { z } from "zod";
import { REGISTRY } from "../stand-ins.ts";

interface Descriptor {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
}

const layerFolder = z.string().parse(process.argv[2]);
const blobs = new Map<string, Descriptor & { readonly bytes: Buffer }>();

function store(mediaType: string, bytes: Buffer): Descriptor {
  const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
  const descriptor = { mediaType, digest, size: bytes.length };
  blobs.set(digest, { ...descriptor, bytes });
  return descriptor;
}

function storeJson(mediaType: string, value: object): Descriptor {
  return store(mediaType, Buffer.from(JSON.stringify(value)));
}

function layer(name: string): Descriptor {
  return store("application/vnd.oci.image.layer.v1.tar", readFileSync(join(layerFolder, `${name}.tar`)));
}

/** Returns the digest of its manifest. */
function image(layers: Descriptor[], start: { Entrypoint: string[] } | { Cmd: string[] }): string {
  const config = storeJson("application/vnd.oci.image.config.v1+json", {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    config: { Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], ...start },
    history: layers.map(() => ({ created_by: "make-images" })),
    rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
  });
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  return storeJson(mediaType, { schemaVersion: 2, mediaType, config, layers }).digest;
}

const busybox = layer("busybox");
/** The first pattern that matches `name:tag` decides. */
const standIns: [RegExp, string | undefined][] = [
  [/missing/, undefined],
  [/pause/, image([busybox], { Cmd: ["sh", "-c", "trap 'exit 0' TERM INT; sleep 2147483647 & wait"] })],
  [/distroless/, image([layer("shell-less")], { Entrypoint: ["/echo"] })],
  [/argosay:v2/, image([busybox], { Entrypoint: ["/argosay"] })],
  [/python/, image([busybox, layer("python")], { Cmd: ["python3"] })],
  [/node/, image([busybox, layer("node")], { Cmd: ["node"] })],
  [/postgres/, image([busybox, layer("psql")], { Cmd: ["psql"] })],
  [/./, image([busybox], { Cmd: ["sh"] })],
];

createServer((request, response) => {
  const [, name, reference] = /^\/v2\/(.+)\/(?:manifests|blobs)\/([^?]+)/.exec(request.url ?? "") ?? [];
  if (reference === undefined) return void response.end("{}");
  const standIn = standIns.find(([pattern]) => pattern.test(`${name}:${reference}`))?.[1];
  const blob = blobs.get(reference) ?? blobs.get(standIn ?? "");
  if (!blob) return void response.writeHead(404).end('{"errors":[{"code":"MANIFEST_UNKNOWN"}]}');
  const headers = { "Content-Type": blob.mediaType, "Content-Length": blob.size, "Docker-Content-Digest": blob.digest };
  response.writeHead(200, headers).end(blob.bytes);
}).listen(REGISTRY.port, REGISTRY.host);
