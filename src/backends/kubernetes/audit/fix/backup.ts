import { mkdir, open } from "node:fs/promises";
import { join } from "node:path";
import type { ObjectRef } from "../../../../model/audit.ts";
import { toYaml } from "../../../../model/manifest/yaml/write.ts";

/** With a kind, a namespace and a UID, a file's name stays under 255 bytes. */
const MAX_NAME_LENGTH = 120;

/** Resolves to the file, once it is on disk. Only its owner can read it, since a pod's spec may hold passwords. */
export async function saveObject(folder: string, ref: ObjectRef, object: unknown): Promise<string> {
  const parts = [ref.namespace, ref.kind.toLowerCase(), ref.name.slice(0, MAX_NAME_LENGTH), ref.uid];
  const path = join(folder, `${parts.map(encodeURIComponent).join("_")}.yaml`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const file = await open(path, "w", 0o600);
  try {
    await file.writeFile(toYaml(object));
    await file.sync();
  } finally {
    await file.close();
  }
  return path;
}
