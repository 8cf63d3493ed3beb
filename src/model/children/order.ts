// How a container set asks for its containers to wait for each other. Each platform does that in its own way.
import * as z from "zod";
import { ANNOTATION } from "../keys.ts";
import { type Annotated, readAnnotation } from "./child.ts";
import { attendedOf } from "./staging.ts";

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

/** The order of a pod that is no container set. */
export const NO_ORDER: ContainerOrder = { after: {}, tries: 1, pauseMs: 0 };

/** The containers whose command cannot simply start: they wait, are waited for, are tried again, or are attended. */
export function orderedMembersOf(pod: Annotated): string[] {
  const { after, tries } = containerOrderOf(pod) ?? NO_ORDER;
  const awaited = new Set(Object.values(after).flat());
  const members = Object.entries(after).flatMap(([name, dependencies]) =>
    tries > 1 || dependencies.length > 0 || awaited.has(name) ? name : [],
  );
  return [...new Set([...members, ...attendedOf(pod)])];
}

export function containerOrderOf(pod: Annotated): ContainerOrder | undefined {
  return readAnnotation(pod, ANNOTATION.order, containerOrderSchema);
}
