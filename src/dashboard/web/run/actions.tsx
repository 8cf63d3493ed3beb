// Changes to a run. Each names its target and its effect, and waits to be confirmed.
import { type ReactNode, useActionState, useEffect, useId, useRef, useState } from "react";
import { messageOf } from "../../../runner/message-of.ts";
import type { Action, ActionRequest, AwaitedOutput, Place, RunHeader, RunName } from "../../protocol.ts";
import { ask, runPath } from "../data/client.ts";
import { Icon } from "../parts/icon.tsx";
import { Prose } from "../parts/text.tsx";

const NEWS_MS = 5000;

const WORDS: Record<Action, { verb: string; effect: string; isHarsh?: boolean }> = {
  resume: { verb: "Resume", effect: "What is suspended goes on." },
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
  readonly suspended?: { id: string; name: string; awaited: readonly AwaitedOutput[] };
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
  const [{ uid, name, awaited }] = useState({ ...header, ...suspended });
  const [outputs, setOutputs] = useState(() =>
    action === "resume" ? awaited.map(({ name, fallback }) => ({ name, value: fallback })) : [],
  );
  useEffect(() => dialog.current?.showModal(), []);

  const [error, submit, isBusy] = useActionState<string | undefined>(async () => {
    const given = outputs.map(({ name, value = "" }) => ({ name, value }));
    const body = JSON.stringify({ action, uid, nodeId: suspended?.id, outputs: given } satisfies ActionRequest);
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
      <form action={submit}>
        <h2 id={titleId}>
          {verb} {name}?
        </h2>
        <p>{effect}</p>
        {place && (
          <p className="muted">
            {suspended && `Run ${run.name}. `}
            {place.context === undefined
              ? "On this machine."
              : `In namespace ${run.namespace} of context ${place.context}.`}
          </p>
        )}
        {outputs.map(({ name, value }, index) => (
          <label key={name} className="field">
            {name}
            <input
              required={awaited[index]?.fallback === undefined}
              value={value ?? ""}
              onChange={(event) => setOutputs(outputs.with(index, { name, value: event.target.value }))}
            />
          </label>
        ))}
        {error !== undefined && (
          <p className="banner" role="alert">
            <Icon name="Error" />
            <span>
              <Prose>{error}</Prose>
            </span>
          </p>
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
