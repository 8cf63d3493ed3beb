// The token that a person has given. It is kept for this origin alone, so that other tabs and reloads have it too.
import { useSyncExternalStore } from "react";

const KEY = "wakeless-token";
let wasRefused = false;
/** Until the server says otherwise, a cookie may do, or nothing at all. */
let needsToken = false;

export function currentToken(): string | undefined {
  return localStorage.getItem(KEY) ?? undefined;
}

function announce(): void {
  // The browser tells only the other tabs.
  dispatchEvent(new StorageEvent("storage"));
}

export function setToken(token: string): void {
  // Anything else could not be sent in a header.
  wasRefused = !/^[!-~]+$/.test(token);
  if (!wasRefused) localStorage.setItem(KEY, token);
  announce();
}

export function refuseToken(token: string | undefined): void {
  if (token !== currentToken()) return;
  wasRefused = token !== undefined;
  needsToken = true;
  localStorage.removeItem(KEY);
  announce();
}

export function adoptTokenFromAddress(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  // An address that is copied from the page must not carry it.
  history.replaceState(null, "", location.pathname + location.search);
  setToken(token);
}

function subscribe(onChange: () => void): () => void {
  addEventListener("storage", onChange);
  return () => removeEventListener("storage", onChange);
}

export function useToken(): string | undefined {
  return useSyncExternalStore(subscribe, currentToken);
}

export function useNeedsToken(): boolean {
  return useSyncExternalStore(subscribe, () => needsToken && currentToken() === undefined);
}

export function useWasRefused(): boolean {
  return useSyncExternalStore(subscribe, () => wasRefused);
}
