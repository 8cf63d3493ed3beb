// The room that is taken by the runs which do not expire, because they hold artifacts.
import { sizeOfTree } from "../../locations/files.ts";
import { listHome, workFolderOf } from "./home.ts";
import { artifactFolderOf, ownArtifactFolder } from "./kubelet/artifact-folder.ts";

export async function surveyKeptRuns(home: string): Promise<{ count: number; bytes: number }> {
  const { runs } = await listHome(home, ({ ending }) => ending?.expiresAtMs === Infinity);
  const artifacts = await Promise.all(runs.map((run) => ownArtifactFolder(workFolderOf(run), artifactFolderOf(home))));
  const folders = [...runs.map(({ folder }) => folder), ...artifacts.filter((folder) => folder !== undefined)];
  // A folder that is being deleted, or that a step has locked us out of, is no reason to fail.
  const sizes = await Promise.all(folders.map((folder) => sizeOfTree(folder).catch(() => 0)));
  return { count: runs.length, bytes: sizes.reduce((sum, size) => sum + size, 0) };
}
