// The init container that fetches a pod's input artifacts.
import { realpath } from "node:fs/promises";
import { dirname } from "node:path";
import { OutageError } from "../../locations/errors.ts";
import { fetchArtifact, type FetchOptions } from "../../locations/fetch.ts";
import { isWithin, unlessAbsent } from "../../locations/files.ts";
import { OUTAGE_EXIT_CODE } from "../../model/children/transfers.ts";
import {
  contextWith,
  INPUT_FOLDER,
  leaveMessage,
  log,
  logPeakMemory,
  MIRROR_FOLDER,
  readRequest,
  reasonOf,
} from "./container.ts";

const FAILED = 1;
const TERMINATED = 143;

/** `places` has one path for each input. Resolves to the exit status. */
export async function fetchInputs(
  places: readonly string[],
  options: FetchOptions,
  ending: AbortSignal,
): Promise<number> {
  // For the folders on the way to an input.
  if (options.shared) process.umask(0);
  let subject = "artifacts";
  try {
    const { inputs } = await readRequest();
    if (inputs.length !== places.length) throw new Error("the pod's annotation of artifacts was changed");
    const placed = inputs.map((artifact, index) => ({ artifact, place: places[index] ?? "" }));
    // One input may lie within another.
    for (const { artifact, place } of placed.toSorted((a, b) => a.place.length - b.place.length)) {
      subject = `artifact ${artifact.name}`;
      if (!(await staysInVolumes(dirname(place)))) throw new Error(`a link leads ${artifact.path} out of its volume`);
      log(`${artifact.name}: ${await fetchArtifact(artifact, place, contextWith(ending), options)}`);
    }
    logPeakMemory();
    return 0;
  } catch (error) {
    if (ending.aborted) return TERMINATED;
    await leaveMessage(`${subject} failed to load: ${reasonOf(error)}`);
    return error instanceof OutageError ? OUTAGE_EXIT_CODE : FAILED;
  }
}

async function staysInVolumes(folder: string): Promise<boolean> {
  const real = await unlessAbsent(realpath(folder));
  if (real === undefined) return staysInVolumes(dirname(folder));
  return isWithin(real, INPUT_FOLDER) || isWithin(real, MIRROR_FOLDER);
}
