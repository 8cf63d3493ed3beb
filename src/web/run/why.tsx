// The answer of `wakeless why`.
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { RunName } from "../../model/run/summary.ts";
import type { RunHeader } from "../../views/details.ts";
import { printable } from "../../views/printable.ts";
import type { Explanation } from "../../views/why/parts.ts";
import { runPath } from "../data/client.ts";
import { useAnswer } from "../data/hooks.ts";
import { addressWith, choosing, useQuery } from "../data/query.ts";
import type { Tree } from "../data/tree.ts";
import { Command, Prose } from "../parts/text.tsx";
import { shownLine } from "./log-lines.ts";

/** The answer also depends on Events, on other runs and on the time, none of which change this run. */
export const RECHECK_MS = 3000;
/** Of a run that is settled, only the ages in the answer change. */
const SETTLED_RECHECK_MS = 60_000;
const SHOWN_LOG_LINES = 5;

export function Reasons({ explanation }: { explanation: Explanation }): ReactNode {
  const { sentences, next } = explanation;
  return (
    <>
      <p>
        <Prose>{sentences.join(" ")}</Prose>
      </p>

      <p className="next">
        <span>
          <strong>Next:</strong> <Prose>{next.advice}</Prose>
        </span>
        {next.command !== undefined && <Command>{next.command}</Command>}
      </p>
    </>
  );
}

export function RunWhy({ run, header, tree }: { run: RunName; header: RunHeader; tree: Tree }): ReactNode {
  const { state, finishedAt, conditions } = header;
  const chosenId = useQuery().get("step");
  const hasNoStory = state === "Succeeded" && header.isSettled;
  const path = hasNoStory ? undefined : runPath(run, "why");
  const everyMs = header.isSettled ? SETTLED_RECHECK_MS : RECHECK_MS;
  const { value, error } = useAnswer<Explanation>(path, [state, finishedAt, conditions], everyMs);
  if (hasNoStory) return undefined;
  const step = tree.byId.get(value?.nodeId ?? "")?.step;
  const logLines = chosenId === null ? (value?.logLines.slice(-SHOWN_LOG_LINES) ?? []) : [];
  return (
    <section className="why" data-state={header.isBlocked ? "Error" : state} aria-label="Why">
      <div className="why-words">
        <header>
          <h2>Why</h2>
          {step && step.id !== chosenId && step.parent !== chosenId && (
            <Link href={addressWith(choosing(step.id))} className="clip">
              Open {printable(step.name)}
            </Link>
          )}
        </header>
        {value ? <Reasons explanation={value} /> : <p className="muted">{error ?? "Finding out…"}</p>}
      </div>
      {logLines.length > 0 && <pre>{logLines.map(shownLine).join("\n")}</pre>}
    </section>
  );
}
