// Records what a later process needs in order to end all that this one started.
//
// A process has no ID before it runs, so what is recorded first is a random token. Every step carries it from its first
// instant: a process in its environment, a container as a label. Process IDs follow, for steps that clear their
// environment.
import { randomBytes } from "node:crypto";
import * as z from "zod";
import { JsonLinesWriter, readJsonLines } from "../json-lines.ts";
import { birthOf } from "./process-table.ts";

const tokenSchema = z.string().regex(/^[0-9a-f]{24}$/);

const markSchema = z.union([
  z.object({ token: tokenSchema, engine: z.enum(["docker", "podman"]), env: z.record(z.string(), z.string()) }),
  z.object({ token: tokenSchema }),
  z.object({ pid: z.number().int().min(2), birth: z.string() }),
]);

export type Mark = z.infer<typeof markSchema>;

export function readMarks(path: string): Mark[] {
  return readJsonLines(path, markSchema);
}

/** The token is in the variable's name, so that a step which runs Wakeless itself passes its own mark on. */
export function markVariableOf(token: string): string {
  return `WAKELESS_STEP_${token}`;
}

export function containerLabelOf(token: string): string {
  return `wakeless.dev/local-run=${token}`;
}

export class Tracker {
  readonly #token = randomBytes(12).toString("hex");
  readonly #file: JsonLinesWriter;
  /** A run can need both: git marks a process before any container exists. */
  readonly #recorded = new Set<"process" | "container">();
  #steps = 0;

  constructor(path: string) {
    this.#file = new JsonLinesWriter(path);
  }

  /** The environment variable that marks the processes of one step. No value is the start of another. */
  markStep(): { name: string; value: string } {
    this.#recordOnce("process", { token: this.#token });
    this.#steps += 1;
    return { name: markVariableOf(this.#token), value: `${this.#steps}.` };
  }

  /** The label for a container. `env` is what points the engine's command at this engine. */
  labelContainer(engine: "docker" | "podman", env: Record<string, string>): string {
    this.#recordOnce("container", { token: this.#token, engine, env });
    return containerLabelOf(this.#token);
  }

  /** Notes a child that leads a process group. */
  noteLeader(pid: number): void {
    const birth = birthOf(pid);
    if (birth === undefined) return;
    try {
      this.#file.append({ pid, birth });
    } catch {
      // The process runs already, and has to be looked after whatever the disk says. The token still leads to it.
    }
  }

  close(): void {
    this.#file.close();
  }

  #recordOnce(kind: "process" | "container", mark: Mark): void {
    if (!this.#recorded.has(kind)) this.#file.append(mark);
    this.#recorded.add(kind);
  }
}
