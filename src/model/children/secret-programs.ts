// A container runtime quotes the program that it cannot start, after `$(NAME)` has been expanded. If that may have put
// a Secret into it, as in `command: ["psql $(URL)"]`, the runtime's words must stay out of the run's status.
import * as z from "zod";
import { ANNOTATION } from "../keys.ts";
import type { Container, PodSpec } from "../manifest/schema/kubernetes.ts";
import { type Annotated, readAnnotation, type Terminated } from "./child.ts";

/** Pairs of a container's name and its program, as it was written. */
const programsSchema = z.array(z.tuple([z.string(), z.string()]));

function readsSecrets({ env = [], envFrom = [] }: Container): boolean {
  return env.some(({ valueFrom }) => valueFrom?.secretKeyRef) || envFrom.some(({ secretRef }) => secretRef);
}

/** Undefined if there is none, as in nearly every pod. */
export function secretProgramsIn({
  initContainers = [],
  containers,
}: PodSpec): z.infer<typeof programsSchema> | undefined {
  const programs = [...initContainers, ...containers].flatMap((container): [string, string][] => {
    // In an image with no entrypoint, the first argument is the program.
    const program = container.command?.[0] ?? container.args?.[0];
    return program?.includes("$(") && readsSecrets(container) ? [[container.name, program]] : [];
  });
  return programs.length > 0 ? programs : undefined;
}

export function withoutSecretProgram(pod: Annotated, container: string, end: Terminated): Terminated {
  if (end.reason !== "StartError") return end;
  const program = new Map(readAnnotation(pod, ANNOTATION.secretPrograms, programsSchema)).get(container);
  if (program === undefined) return end;
  return {
    ...end,
    message: `cannot start "${program}". The runtime's reason is left out, since it may quote a Secret`,
  };
}
