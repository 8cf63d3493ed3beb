// The world outside the cluster: a folder on the node. A thing is a file in it, and each run has a log, in which its
// steps and teardowns say what they do.
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";

export const NODE_ANNOTATION = "workflows.argoproj.io/node-name";

const MOUNT = { name: "world", mountPath: "/world" };

/**
 * The subject of `start` and `end` is a node, and that of the others a thing. `made` is written before the thing exists,
 * and `removed` after it has gone.
 */
const entrySchema = z
  .tuple([z.enum(["start", "end", "made", "removing", "removed"]), z.string(), z.string().optional()])
  .transform(([mark, subject, podUid]) => ({ mark, subject, podUid }));

export type Entry = z.infer<typeof entrySchema>;

/** What a step or a teardown does to a thing. Its first `failures` tries fail. */
export interface Chore {
  readonly action: "make" | "remove";
  readonly thing: string;
  readonly failures: string;
}

/** A thing is named `PATH@RETRIES-DISRUPTIONS`. It stands on those higher up its dotted path, and on its earlier attempts. */
export function standsOn(thing: string, other: string): boolean {
  const [upper, lower] = [parseThing(thing), parseThing(other)];
  return upper.path === lower.path ? upper.attempt > lower.attempt : upper.path.startsWith(`${lower.path}.`);
}

export function parseThing(thing: string): { path: string; attempt: number } {
  const [path = "", retries, disruptions] = thing.split(/[@-]/);
  return { path, attempt: Number(retries) + Number(disruptions) };
}

export class World {
  constructor(readonly folder: string) {}

  get volume(): object {
    return { name: MOUNT.name, hostPath: { path: this.folder, type: "Directory" } };
  }

  makeRoomFor(run: string): void {
    mkdirSync(join(this.folder, run, "things"), { recursive: true });
    writeFileSync(join(this.folder, run, "log"), "");
  }

  runs(): string[] {
    return readdirSync(this.folder);
  }

  thingsOf(run: string): string[] {
    return readdirSync(join(this.folder, run, "things"));
  }

  logOf(run: string): Entry[] {
    const lines = readFileSync(join(this.folder, run, "log"), "utf8").split("\n");
    return lines.slice(0, -1).map((line) => entrySchema.parse(line.split("\t")));
  }

  /** With `finish`, this does in a plugin what `choreContainer` does in a pod. */
  begin(run: string, { action, thing }: Chore): void {
    if (action === "remove") return this.#note(run, "removing", thing);
    if (existsSync(this.#fileOf(run, thing))) return;
    this.#note(run, "made", thing);
    writeFileSync(this.#fileOf(run, thing), "");
  }

  /** Says whether the chore has succeeded. */
  finish(run: string, { action, thing, failures }: Chore): boolean {
    if (action === "make") return parseThing(thing).attempt >= Number(failures);
    const tries = this.logOf(run).filter(({ mark, subject }) => mark === "removing" && subject === thing);
    if (tries.length <= Number(failures)) return false;
    rmSync(this.#fileOf(run, thing), { force: true });
    this.#note(run, "removed", thing);
    return true;
  }

  #fileOf(run: string, thing: string): string {
    return join(this.folder, run, "things", thing);
  }

  #note(run: string, mark: Entry["mark"], subject: string): void {
    appendFileSync(join(this.folder, run, "log"), `${mark}\t${subject}\n`);
  }
}

const THIS_RUN = "{{workflow.name}}";

/** A container that runs `script` between its two entries. It writes no end if the script fails or is interrupted. */
export function recordedContainer(script: string, mounts: readonly object[] = [], run = THIS_RUN): object {
  const write = (mark: string): string => `printf '${mark}\\t%s\\t%s\\n' "$NODE" "$POD_UID" >> log`;
  return container([write("start"), ...interruptible(script), write("end")], mounts, run);
}

/** A teardown may be repeated, so only a step records its start and its end. */
export function choreContainer({ action, thing, failures }: Chore, mounts: readonly object[]): object {
  const write = (mark: Entry["mark"]): string => `printf '${mark}\\t${thing}\\n' >> log`;
  if (action === "make") {
    const succeeds = `test $(({{retries}} + {{disruptions}})) -ge ${failures}`;
    return recordedContainer(`${write("made")}; touch things/${thing}; sleep 2; ${succeeds}`, mounts);
  }
  const succeeds = `test $(grep -c '^removing.${thing}$' log) -gt ${failures}`;
  const script = `${write("removing")}; sleep 1; ${succeeds}; rm -f things/${thing}; ${write("removed")}`;
  return container(interruptible(script), mounts, THIS_RUN);
}

/** A shell acts on a signal only while it is not waiting for a foreground command. */
function interruptible(script: string): string[] {
  return [`(${script}) &`, "wait $!"];
}

function container(lines: readonly string[], mounts: readonly object[], run: string): object {
  const fields = { NODE: `metadata.annotations['${NODE_ANNOTATION}']`, POD_UID: "metadata.uid" };
  return {
    image: "busybox:1.37",
    command: ["sh", "-ec", ["trap 'exit 143' TERM", `cd ${MOUNT.mountPath}/${run}`, ...lines].join("\n")],
    env: Object.entries(fields).map(([name, fieldPath]) => ({ name, valueFrom: { fieldRef: { fieldPath } } })),
    volumeMounts: [MOUNT, ...mounts],
  };
}
