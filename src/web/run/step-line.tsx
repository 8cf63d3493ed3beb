import type { ReactNode } from "react";
import { counted } from "../../util/words.ts";
import type { Branch } from "../data/tree.ts";
import { labelOf } from "../parts/state.tsx";
import { Duration } from "../parts/time.tsx";

/** What there is to say of one piece of work, in a few words. */
export function StepLine({ branch: { step, members } }: { branch: Branch }): ReactNode {
  if (step.state === "Skipped" || step.state === "Omitted" || step.state === "Unstarted")
    return step.note ?? labelOf(step.state);
  const attempts = step.kind === "attempts" && members.length > 1 ? counted(members.length, "attempt") : undefined;
  const note = step.note ?? members.at(-1)?.step.note;
  const waiting = step.state === "Pending" || step.state === "Suspended" ? step.state : undefined;
  if (step.startedAt === undefined) return note ?? waiting;
  return (
    <>
      <Duration from={step.startedAt} to={step.finishedAt} />
      {[attempts, note ?? waiting].map((text) => text && ` · ${text}`)}
    </>
  );
}
