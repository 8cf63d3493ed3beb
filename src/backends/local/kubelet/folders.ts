// What the kubelet keeps where in a run's folder.
import { join, resolve } from "node:path";

export class RunFolders {
  readonly root: string;
  /** The record of pods, claims and budgets. */
  readonly children: string;
  /** What a `Tracker` has recorded. */
  readonly marks: string;
  /** Holds the run's UID, under which its artifacts are stored. */
  readonly uid: string;
  /** Nothing in here outlives the process that runs the steps. */
  readonly scratch: string;

  constructor(runFolder: string) {
    this.root = resolve(runFolder);
    this.children = join(this.root, "children.jsonl");
    this.marks = join(this.root, "traces.jsonl");
    this.uid = join(this.root, "uid");
    this.scratch = join(this.root, "scratch");
  }

  logsOf(podName: string): string {
    return join(this.root, "logs", fileName(podName));
  }

  logOf(podName: string, containerName: string): string {
    return join(this.logsOf(podName), `${fileName(containerName)}.log`);
  }

  claim(name: string): string {
    return join(this.root, "claims", fileName(name));
  }

  suppliedClaim(name: string): string {
    return join(this.scratch, "claims", fileName(name));
  }
}

/** Kubernetes' rule for names, loosened to what matters here: such a name is one harmless part of a path. */
export function isObjectName(name: string): boolean {
  return /^[a-zA-Z0-9][\w.-]{0,252}$/.test(name);
}

function fileName(name: string): string {
  if (!isObjectName(name)) throw new Error(`"${name}" is not a valid name`);
  return name;
}
