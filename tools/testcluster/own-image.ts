// Wakeless's own image, for the test cluster's node.
import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { outputOf } from "./process.ts";

const DOCKERFILE = join(import.meta.dirname, "../../Dockerfile");
const RECIPE = join(import.meta.dirname, "load-own-image");

/**
 * Only inside the test cluster. `bundle` is the folder of the built command. Resolves to the image's name, which
 * follows its content, so that one bundle is built and loaded once.
 */
export async function loadOwnImage(bundle: string): Promise<string> {
  const entries = await readdir(bundle, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  const hash = createHash("sha256");
  for (const file of [DOCKERFILE, RECIPE, ...files.sort()]) hash.update(await readFile(file));
  const image = `localhost/wakeless:${hash.digest("hex").slice(0, 16)}`;
  await outputOf(RECIPE, [bundle, image]);
  return image;
}
