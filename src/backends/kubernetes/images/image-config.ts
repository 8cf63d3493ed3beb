// From an image's name to its configuration: index, manifest, configuration blob.
import * as z from "zod";
import { PortError } from "../../../reconciler/ports.ts";
import { DIGEST } from "./reference.ts";
import type { Repository } from "./repository.ts";

export interface ImageEntrypoint {
  readonly entrypoint: readonly string[];
  /** The default arguments, which a container's `args` replace. */
  readonly cmd: readonly string[];
  /** As the image states it: a name or a UID, perhaps with a group. Absent means root. */
  readonly user?: string | undefined;
}

const digest = z.string().regex(DIGEST);
const manifestSchema = z.object({ config: z.object({ digest }) });
const indexSchema = z.object({
  manifests: z.array(z.object({ digest, platform: z.object({ os: z.string(), architecture: z.string() }).optional() })),
});
const words = z.array(z.string()).nullish();
const configSchema = z.object({
  config: z.object({ Entrypoint: words, Cmd: words, User: z.string().nullish() }).nullish(),
});

const OWN_ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

export async function readEntrypoint(repository: Repository, version: string): Promise<ImageEntrypoint> {
  const top = await repository.read("manifests", version, z.union([manifestSchema, indexSchema]));
  const manifest = "config" in top ? top : await repository.read("manifests", choosePlatform(top), manifestSchema);
  const { config } = await repository.read("blobs", manifest.config.digest, configSchema);
  const entrypoint = config?.Entrypoint ?? [];
  return {
    // ENTRYPOINT [""] is how a Dockerfile clears the one that it inherits.
    entrypoint: entrypoint.length === 1 && entrypoint[0] === "" ? [] : entrypoint,
    cmd: config?.Cmd ?? [],
    ...(config?.User ? { user: config.User } : {}),
  };
}

/** The pod has no node yet. The controller's architecture is the best guess, and an image's builds rarely differ here. */
function choosePlatform({ manifests }: z.infer<typeof indexSchema>): string {
  const candidates = manifests.filter(({ platform }) => platform === undefined || platform.os === "linux");
  const chosen = candidates.find(({ platform }) => platform?.architecture === OWN_ARCHITECTURE) ?? candidates[0];
  if (chosen === undefined) throw new PortError("denied", "the image has no build for Linux");
  return chosen.digest;
}
