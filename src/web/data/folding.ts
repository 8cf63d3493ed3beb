// Which groups of steps are open. The graph and the timeline share that.
import { useMemo, useState } from "react";
import { type Branch, hasFailed, isSingle } from "./tree.ts";

const MAX_OPEN_ITEMS = 6;
const MAX_OPEN_SIZE = 60;
const MAX_OPEN_DEPTH = 4;
const MAX_SHOWN_FAILURES = 3;

export interface Folding {
  readonly isOpen: (branch: Branch) => boolean;
  readonly toggle: (branch: Branch) => void;
  /** All of an open group. Of a closed one, its first failures and the way to the chosen step. */
  readonly shownOf: (branch: Branch) => readonly Branch[];
}

function isOpenAtFirst(branch: Branch): boolean {
  const { step, members, size, depth } = branch;
  if (isSingle(branch) || size > MAX_OPEN_SIZE || depth >= MAX_OPEN_DEPTH) return false;
  return step.kind === "template" || members.length <= MAX_OPEN_ITEMS;
}

/** `chosenIds` are those of the chosen step and of all that holds it. */
export function foldingOf(
  choices: ReadonlyMap<string, boolean>,
  chosenIds: readonly string[],
): Omit<Folding, "toggle"> {
  const isOpen = (branch: Branch): boolean => choices.get(branch.step.id) ?? isOpenAtFirst(branch);
  const shownOf = (branch: Branch): readonly Branch[] => {
    if (isOpen(branch)) return branch.members;
    let room = isSingle(branch) ? 0 : MAX_SHOWN_FAILURES;
    return branch.members.filter(({ step }) => (hasFailed(step.state) && room-- > 0) || chosenIds.includes(step.id));
  };
  return { isOpen, shownOf };
}

export function useFolding(chosen: readonly Branch[]): Folding {
  const [choices, setChoices] = useState<ReadonlyMap<string, boolean>>(new Map());
  const { isOpen } = foldingOf(choices, []);
  // Only a choice inside a closed group changes what is shown, and so costs a new layout.
  const revealed = chosen.filter((_, index) => chosen.slice(Math.max(index - 1, 0), index).some((b) => !isOpen(b)));
  const revealedIds = revealed.map(({ step }) => step.id);
  return useMemo(
    () => ({
      ...foldingOf(choices, revealedIds),
      toggle: (branch) => setChoices(new Map(choices).set(branch.step.id, !isOpen(branch))),
    }),
    [choices, revealedIds.join()],
  );
}
