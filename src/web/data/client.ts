// Requests to the dashboard's own server. The two are built together, so its answers are taken as they are typed.
import type { RunName } from "../../model/run/summary.ts";
import type { Frame } from "../../server/protocol.ts";
import { currentToken, refuseToken } from "./token.ts";

const UNREACHABLE = "The dashboard's server does not answer. Is it still running?";

function unreachable(cause: unknown): never {
  throw new Error(UNREACHABLE, { cause });
}

export function runPath(
  { namespace, name }: RunName,
  rest = "",
  query: Record<string, string | undefined> = {},
): string {
  const entries = Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, value]]));
  const search = entries.length > 0 ? `?${new URLSearchParams(entries).toString()}` : "";
  const [place, run] = [namespace, name].map((part) => encodeURIComponent(part).replaceAll("%40", "@"));
  return `/runs/${place}/${run}${rest && `/${rest}`}${search}`;
}

async function send(path: string, init: RequestInit): Promise<Response> {
  const token = currentToken();
  const headers = {
    ...(token !== undefined && { Authorization: `Bearer ${token}` }),
    "Content-Type": "application/json",
  };
  const response = await fetch(`/api${path}`, { ...init, headers }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401) refuseToken(token);
  const { error } = (await response.json().catch(unreachable)) as { error: string };
  throw new Error(error);
}

export async function ask<T>(path: string, init: RequestInit = {}): Promise<T> {
  return (await (await send(path, init)).json()) as T;
}

/** The values of a stream, in batches as they arrive. It throws unless the server ends it. */
export async function* follow<T>(path: string, signal: AbortSignal): AsyncGenerator<T[]> {
  const reader = (await send(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const text = (await reader?.read().catch(unreachable))?.value ?? unreachable("cut off");
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    const frames = lines.map((line) => JSON.parse(line) as Frame<T>);
    const values = frames.flatMap((frame) => ("value" in frame ? [frame.value] : []));
    if (values.length > 0) yield values;
    const last = frames.at(-1);
    if (last && "error" in last) throw new Error(last.error);
    if (last && "end" in last) return;
  }
}
