// The server's answers as React state. What was last known stays while there is trouble, and the request is repeated.
import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import { messageOf } from "../../util/errors.ts";
import { ask, follow } from "./client.ts";

const RETRY_MS = 2000;
/** An answer that is costly is asked for less often. */
const REST_FACTOR = 10;

export interface Answer<T> {
  readonly value?: T | undefined;
  readonly error?: string | undefined;
  /** Set once a stream has ended. */
  readonly hasEnded?: boolean;
}

type Change<T> = (answer: Answer<T>) => Answer<T>;

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

function onVisibilityChange(react: () => void): () => void {
  document.addEventListener("visibilitychange", react);
  return () => document.removeEventListener("visibilitychange", react);
}

/** `work` runs until it succeeds, and again whenever `path` or `version` changes. */
function useRequest<T>(
  path: string | undefined,
  version: unknown,
  work: (path: string, signal: AbortSignal, change: (change: Change<T>) => void) => Promise<void>,
): Answer<T> {
  // A browser has six connections for all tabs, so a hidden one gives its streams up.
  const isHidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  const [state, setState] = useState<{ path?: string; answer: Answer<T> }>({ answer: {} });
  const finished = useRef<string>(undefined);
  useEffect(() => {
    const request = JSON.stringify([path, version]);
    if (path === undefined || isHidden || finished.current === request) return undefined;
    finished.current = undefined;
    const departure = new AbortController();
    const { signal } = departure;
    const change = (next: Change<T>): void => {
      if (!signal.aborted) setState((old) => ({ path, answer: next(old.path === path ? old.answer : {}) }));
    };
    void (async () => {
      while (!signal.aborted) {
        try {
          await work(path, signal, change);
          if (!signal.aborted) finished.current = request;
          return;
        } catch (error) {
          change(({ value }) => ({ value, error: messageOf(error) }));
          await pause(RETRY_MS);
        }
      }
    })();
    return () => departure.abort();
  }, [path, version, isHidden]);
  return state.path === path ? state.answer : {};
}

/** With `everyMs` it keeps asking, that long after each answer. */
export function useAnswer<T>(path: string | undefined, version?: unknown, everyMs?: number): Answer<T> {
  return useRequest<T>(path, JSON.stringify([version, everyMs]), async (path, signal, change) => {
    while (!signal.aborted) {
      const start = performance.now();
      const value = await ask<T>(path, { signal });
      change(() => ({ value }));
      if (everyMs === undefined) return;
      await pause(Math.max(everyMs, REST_FACTOR * (performance.now() - start)));
    }
  });
}

/** Each connection is folded from the start. */
export function useStream<Piece, T>(
  path: string,
  fold: (earlier: T | undefined, pieces: Piece[]) => T,
  version?: unknown,
): Answer<T> {
  return useRequest<T>(path, version, async (path, signal, change) => {
    let folded: T | undefined;
    for await (const pieces of follow<Piece>(path, signal)) {
      const value = fold(folded, pieces);
      folded = value;
      change(() => ({ value }));
    }
    change(() => ({ value: folded, hasEnded: true }));
  });
}
