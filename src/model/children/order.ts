// How a container set asks for its containers to wait for each other. Each platform does that in its own way.
import * as z from "zod";
import { ANNOTATION } from "../keys.ts";
import { type Annotated, readAnnotation } from "./child.ts";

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

/** The members whose command cannot simply start: they wait, are waited for, or are tried again. */
export function orderedMembersOf(order: ContainerOrder): string[] {
  const awaited = new Set(Object.values(order.after).flat());
  return Object.entries(order.after).flatMap(([name, dependencies]) =>
    order.tries > 1 || dependencies.length > 0 || awaited.has(name) ? name : [],
  );
}

export function containerOrderOf(pod: Annotated): ContainerOrder | undefined {
  return readAnnotation(pod, ANNOTATION.order, containerOrderSchema);
}
