// How a state is shown: by a shape and a word as well as a colour.
import type { ReactNode } from "react";
import type { State } from "../../views/tree/gathering.ts";
import type { Counts } from "../data/tree.ts";
import { Icon, type IconName } from "./icon.tsx";

const ORDER: readonly State[] = [
  "Succeeded",
  "Failed",
  "Error",
  "Running",
  "Suspended",
  "Pending",
  "Unstarted",
  "Skipped",
  "Omitted",
];

export function labelOf(state: State): string {
  return state === "Unstarted" ? "Not started" : state;
}

export function StateMark({ state }: { state: State }): ReactNode {
  return (
    <span className="mark" data-state={state} role="img" aria-label={labelOf(state)} title={labelOf(state)}>
      <Icon name={state} />
    </span>
  );
}

export function StateBadge(props: { state: State; label?: string; icon?: IconName }): ReactNode {
  const { state, label = labelOf(state), icon = state } = props;
  return (
    <span className="badge" data-state={state}>
      <Icon name={icon} />
      {label}
    </span>
  );
}

export function Tally({ counts }: { counts: Counts }): ReactNode {
  return (
    <span className="tally">
      {ORDER.filter((state) => counts[state]).map((state) => (
        <span key={state} className="number">
          <StateMark state={state} />
          {counts[state]?.toLocaleString("en")}
        </span>
      ))}
    </span>
  );
}

/** `progress` is `DONE/ALL`. */
export function Progress({ progress = "", state }: { progress: string | undefined; state: State }): ReactNode {
  const [done = 0, all = 0] = progress.split("/").map(Number);
  if (!(all > 0)) return undefined;
  return (
    <span className="progress number" data-state={state}>
      <span className="meter">
        <span style={{ width: `${(100 * done) / all}%` }} />
      </span>
      {progress}
    </span>
  );
}
