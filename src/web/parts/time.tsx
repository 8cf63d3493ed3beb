import { type ReactNode, useSyncExternalStore } from "react";
import { formatDuration, formatSpan } from "../../util/words.ts";

const clock = new EventTarget();
let now = Date.now();
setInterval(() => {
  now = Date.now();
  clock.dispatchEvent(new Event("tick"));
}, 1000);

function onTick(react: () => void): () => void {
  clock.addEventListener("tick", react);
  return () => clock.removeEventListener("tick", react);
}

/** `fixed`, or else the time, which then renders anew each second. */
export function useNow(fixed?: number): number {
  return useSyncExternalStore(onTick, () => fixed ?? now);
}

export function Duration({ from, to }: { from: number | undefined; to: number | undefined }): ReactNode {
  const end = useNow(to);
  if (from === undefined) return undefined;
  // The clock ticks only once a second.
  const running = end - from < 1000 ? "<1s" : formatSpan(end - from);
  return <span className="number">{to === undefined ? running : formatDuration(to - from)}</span>;
}

export function Ago({ time }: { time: number }): ReactNode {
  const age = useNow() - time;
  const date = new Date(time);
  return (
    <time className="number" dateTime={date.toISOString()} title={date.toLocaleString()}>
      {age < 1000 ? "just now" : `${formatSpan(age).replace(/(?<=\D)\d.*/, "")} ago`}
    </time>
  );
}
