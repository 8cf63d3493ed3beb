import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";

/** Lends a new folder in `parent` that only this user can enter. */
export async function withScratch<T>(parent: string, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(parent, ".wakeless-"));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
