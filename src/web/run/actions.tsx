// Changes to a run. Each names its target and its effect, and waits to be confirmed.
import { type ReactNode, startTransition, useActionState, useEffect, useId, useRef, useState } from "react";
import type { Action } from "../../model/run/actions.ts";
import type { RunName } from "../../model/run/summary.ts";
import type { ActionRequest, Place } from "../../server/protocol.ts";
import { messageOf } from "../../util/errors.ts";
import { counted } from "../../util/words.ts";
import type { RunHeader, WaitingStep } from "../../views/details.ts";
import { printable } from "../../views/printable.ts";
import { ask, runPath } from "../data/client.ts";
import { Icon } from "../parts/icon.tsx";
import { Banner } from "../parts/notice.tsx";
import { Prose } from "../parts/text.tsx";

const NEWS_MS = 5000;

const WORDS: Record<Action, { verb: string; effect: string; isHarsh?: boolean }> = {
  resume: { verb: "Resume", effect: "What is named here goes on. A step that comes to wait later does not." },
  retry: { verb: "Retry", effect: "The steps that failed run again. Those that succeeded are kept." },
  stop: { verb: "Stop", effect: "Its running steps are stopped. Its exit handlers still run.", isHarsh: true },
  terminate: { verb: "Terminate", effect: "Its running steps are stopped, and no exit handler runs.", isHarsh: true },
  delete: {
    verb: "Delete",
    effect: "The run goes, with its logs and everything that it retains. This cannot be undone.",
    isHarsh: true,
  },
};

interface ActionsProps {
  readonly run: RunName;
  readonly header: RunHeader;
  readonly place: Place | undefined;
  /** Offers only to resume this step. */
  readonly suspended?: WaitingStep;
}

export function Actions(props: ActionsProps): ReactNode {
  const [asked, setAsked] = useState<Action>();
  const [news, setNews] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setNews(undefined), NEWS_MS);
    return () => clearTimeout(timer);
  }, [news]);
  const offered: readonly Action[] = props.suspended ? ["resume"] : props.header.actions;
  return (
    <div className="actions">
      {offered.map((action) => (
        <button
          key={action}
          className={WORDS[action].isHarsh ? "button" : "button primary"}
          onClick={() => setAsked(action)}
        >
          <Icon name={action} />
          {WORDS[action].verb}
          {props.suspended && " this step"}
        </button>
      ))}
      {asked && <Confirmation {...props} action={asked} onDone={setNews} onClose={() => setAsked(undefined)} />}
      <div className="toast" aria-live="polite">
        {news}
      </div>
    </div>
  );
}

interface ConfirmationProps extends ActionsProps {
  readonly action: Action;
  readonly onDone: (news: string) => void;
  readonly onClose: () => void;
}

function Confirmation({ run, header, place, suspended, action, onDone, onClose }: ConfirmationProps): ReactNode {
  const { verb, effect, isHarsh } = WORDS[action];
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  // What is confirmed is what was there when the question was asked.
  const [{ uid, name, startedAt, isPaused, waiting, waitingCount }] = useState(() =>
    suspended ? { ...header, name: suspended.name, isPaused: false, waiting: [suspended], waitingCount: 1 } : header,
  );
  const [answers, setAnswers] = useState(() => waiting.map(({ awaited }) => awaited.map(({ fallback }) => fallback)));
  useEffect(() => dialog.current?.showModal(), []);

  const [error, submit, isBusy] = useActionState<string | undefined>(async () => {
    const gates = waiting.map(({ id, startedAt, awaited }, index) => ({
      id,
      startedAt,
      outputs: awaited.map(({ name }, place): [string, string] => [name, answers[index]?.[place] ?? ""]),
    }));
    const request: ActionRequest =
      action === "resume" ? { action, uid, unpauses: isPaused, gates } : { action, uid, startedAt };
    const body = JSON.stringify(request);
    try {
      onDone((await ask<{ message: string }>(runPath(run, "actions"), { method: "POST", body })).message);
      dialog.current?.close();
      return undefined;
    } catch (failure) {
      return messageOf(failure);
    }
  }, undefined);

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      {/* As a form's action it would reset the choices after a refusal. */}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          startTransition(submit);
        }}
      >
        <h2 id={titleId}>
          {verb} {printable(name)}?
        </h2>
        <p>{effect}</p>
        {place && (
          <p className="muted">
            {suspended && `Run ${header.name}. `}
            {place.context === undefined
              ? "On this machine."
              : `In namespace ${run.namespace} of context ${place.context}.`}
          </p>
        )}
        {action === "resume" && (
          <div className="gates">
            {isPaused && <p>The run itself is suspended, and will start steps again.</p>}
            {waiting.length > 1 && <p>This resumes {counted(waiting.length, "step")} at once.</p>}
            {waiting.map((step, index) => (
              <Answers
                key={step.id}
                step={step}
                values={answers[index] ?? []}
                onChange={(values) => setAnswers(answers.with(index, values))}
              />
            ))}
            {waitingCount > waiting.length && (
              <p>That leaves {counted(waitingCount - waiting.length, "step")} waiting.</p>
            )}
          </div>
        )}
        {error !== undefined && (
          <Banner>
            <Prose>{error}</Prose>
          </Banner>
        )}
        <footer>
          <button type="button" className="button" onClick={() => dialog.current?.close()}>
            {isBusy ? "Close" : "Cancel"}
          </button>
          <button className={isHarsh ? "button danger" : "button primary"} disabled={isBusy}>
            {isBusy && <Icon name="Running" />}
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

interface AnswersProps {
  readonly step: WaitingStep;
  readonly values: readonly (string | undefined)[];
  readonly onChange: (values: (string | undefined)[]) => void;
}

function Answers({ step, values, onChange }: AnswersProps): ReactNode {
  return (
    <fieldset>
      <legend>{printable(step.name)}</legend>
      {step.awaited.map(({ name, fallback, choices }, index) => {
        const field = {
          value: values[index] ?? "",
          onChange: ({ target }: { target: { value: string } }) => onChange(values.with(index, target.value)),
        };
        return (
          <label key={name} className="field">
            {name}
            {choices ? (
              <select required={!choices.includes("")} {...field}>
                {fallback === undefined && !choices.includes("") && (
                  <option value="" disabled>
                    Choose…
                  </option>
                )}
                {choices.map((choice, place) => (
                  <option key={place} value={choice}>
                    {printable(choice)}
                  </option>
                ))}
              </select>
            ) : (
              <input required={fallback === undefined} {...field} />
            )}
          </label>
        );
      })}
    </fieldset>
  );
}
