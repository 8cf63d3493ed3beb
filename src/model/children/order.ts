// How a container set asks for its containers to wait for each other. Each platform does that in its own way.
import * as z from "zod";
import { ANNOTATION } from "../keys.ts";
import { type Annotated, readAnnotation, type Terminated } from "./child.ts";

const containerOrderSchema = z.object({
  /** For every member of the set: those that must succeed before its command starts. */
  after: z.record(z.string(), z.array(z.string())),
  /** How often in all each command is tried. */
  tries: z.number(),
  pauseMs: z.number(),
});

export type ContainerOrder = z.infer<typeof containerOrderSchema>;

/** As in Argo, a container whose dependency has failed exits with this, and never starts its command. */
export const DEPENDENCY_FAILED_EXIT_CODE = 64;

export function containerOrderOf(pod: Annotated): ContainerOrder | undefined {
  return readAnnotation(pod, ANNOTATION.order, containerOrderSchema);
}

/** A container set's member runs under a wrapper, which reports a command that cannot start as a runtime would. */
export function withStartError(end: Terminated): Terminated {
  return end.exitCode === 128 && end.message?.startsWith('exec: "') ? { ...end, reason: "StartError" } : end;
}
