// The routes for artifacts. Their bytes are a step's, so no browser may take them for a page.
import { basename } from "node:path/posix";
import { Readable } from "node:stream";
import { HTTPException } from "hono/http-exception";
import { keyOf } from "../../model/children/address.ts";
import { hasReason } from "../../model/service-errors.ts";
import { type ArtifactName, placeOfArtifact } from "../../service/artifacts.ts";
import { findArchived, findByUid, findRun, type Found } from "../../service/team/runs.ts";
import { type Call, hold } from "../request.ts";
import { type Route, route } from "./route.ts";

const INERT = {
  "Content-Type": "application/octet-stream",
  "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
};

function attachment(path: string): string {
  const name = basename(path);
  const encoded = Buffer.from(name).toString("hex").replaceAll(/../g, "%$&");
  return /^[\w.-]+$/.test(name) ? `attachment; filename="${name}"` : `attachment; filename*=UTF-8''${encoded}`;
}

/** A folder that was not archived is answered with the list of its files. */
async function send(call: Call, { run, runs }: Found, wanted: ArtifactName): Promise<Response> {
  const signal = hold(call, "downloads");
  const { artifact } = placeOfArtifact(run, wanted);
  try {
    const bytes = await runs.openArtifact(run, wanted, signal);
    const headers = { ...INERT, "Content-Disposition": attachment(wanted.path ?? keyOf(artifact) ?? wanted.name) };
    return call.body(Readable.toWeb(bytes, { strategy: { highWaterMark: 4 } }) as ReadableStream, 200, headers);
  } catch (error) {
    const files =
      hasReason(error, "NotFound") && artifact.archive?.none ? await runs.listArtifact(run, wanted, signal) : [];
    if (files.length === 0) throw error;
    return call.json({ files });
  }
}

function routesOf(side: "inputs" | "outputs"): Route[] {
  const [prefix, word] =
    side === "inputs" ? (["/input-artifacts", "Input"] as const) : (["/artifacts", "Output"] as const);
  const common = {
    method: "GET",
    summary: `Download one of a step's ${side}, as it is stored`,
    reply: "bytes",
  } as const;
  return [
    route(
      { ...common, id: `Get${word}Artifact`, path: `${prefix}/{namespace}/{name}/{nodeId}/{artifact}` },
      async ({ session, call, path }) =>
        send(call, await findRun(session, { namespace: path.namespace, name: path.name }), {
          side,
          nodeId: path.nodeId,
          name: path.artifact,
        }),
    ),
    route(
      { ...common, id: `Get${word}ArtifactByUID`, path: `${prefix}-by-uid/{uid}/{nodeId}/{artifact}` },
      async ({ session, call, path }) =>
        send(call, await findByUid(session, path.uid), { side, nodeId: path.nodeId, name: path.artifact }),
    ),
  ];
}

export const artifactRoutes: Route[] = [
  ...routesOf("outputs"),
  ...routesOf("inputs"),
  route(
    {
      id: "GetArtifactFile",
      method: "GET",
      path: "/artifact-files/{namespace}/{kind}/{id}/{nodeId}/{side}/{artifact}/{file*}",
      summary: "Download an artifact or one file of it, or list a folder",
      reply: "bytes",
    },
    async ({ session, call, path: { namespace, kind, id, nodeId, side, artifact, file } }) => {
      if (side !== "inputs" && side !== "outputs")
        throw new HTTPException(400, { message: "the side must be inputs or outputs" });
      if (kind !== "workflows" && kind !== "archived-workflows") {
        throw new HTTPException(400, { message: "the kind must be workflows or archived-workflows" });
      }
      const found = await (kind === "workflows"
        ? findRun(session, { namespace, name: id })
        : findArchived(session, { namespace, uid: id }));
      return send(call, found, { side, nodeId, name: artifact, path: file?.replace(/\/+$/, "") });
    },
  ),
];
