// Keeps the files that Argo has for a container in /var/run/argo, as member.sh does on a cluster.
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { attendedOf, PAUSES, stateFolderOf } from "../../../../model/children/staging.ts";
import { ARGO_FOLDER } from "../../../../model/keys.ts";
import { orUndefined } from "../../../../util/errors.ts";
import { sleep } from "../../../../util/waiting.ts";
import { placeInMounts, resolveInside } from "../../runtimes/step-files.ts";
import { makeSharedFolder } from "../configuration/volumes.ts";
import type { AdmittedPod } from "../configuration/downward.ts";
import type { Configuration } from "./preparation.ts";

const PAUSE_POLL_MS = 250;

export interface Attendance {
  /** Resolves at once unless the container asks for this pause. `announce` is told which file it waits for. */
  pause(when: keyof typeof PAUSES, stopping: AbortSignal, announce: (file: string) => void): Promise<void>;
  leaveExitCode(exitCode: number): void;
}

export function attendanceOf(pod: AdmittedPod, name: string, { mounts, env }: Configuration): Attendance | undefined {
  const own = mounts.filter(({ target, readOnly, foreign }) => target === ARGO_FOLDER && !readOnly && !foreign);
  if (own.length === 0 || !attendedOf(pod).includes(name)) return undefined;
  // The pod's containers can write there, and no link of theirs may lead us out of the volume.
  const locate = (path: string): string | undefined => placeInMounts(path, own);
  const place = (file: string): string | undefined =>
    orUndefined(() => {
      const found = locate(resolveInside(`${stateFolderOf(name)}/${file}`, locate));
      if (found !== undefined) for (const folder of [dirname(dirname(found)), dirname(found)]) makeSharedFolder(folder);
      return found;
    });
  place("exitcode");
  return {
    async pause(when, stopping, announce) {
      const file = env.get(PAUSES[when]) === "true" ? place(when) : undefined;
      if (file === undefined || existsSync(file)) return;
      announce(file);
      while (!existsSync(file) && !stopping.aborted) await sleep(PAUSE_POLL_MS, stopping);
    },
    leaveExitCode(exitCode) {
      const draft = place(".exitcode");
      if (draft === undefined) return;
      // Whoever sees the file must find the code in it.
      orUndefined(() => {
        writeFileSync(draft, String(exitCode), { flag: "wx" });
        renameSync(draft, join(dirname(draft), "exitcode"));
      });
    },
  };
}
