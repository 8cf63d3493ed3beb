// `wakeless server`, and a client of its REST API.
import { waitFor, type CliOptions, startCli } from "./cli.ts";

export const TOKEN = "the-tests-own";

export interface Answer {
  readonly status: number;
  readonly headers: Headers;
  /** JSON if it says so, and else text. */
  readonly body;
}

export function clientOf(origin: string, token: string | undefined) {
  const open = (method: string, path: string, body?: unknown, headers = {}, signal?: AbortSignal) =>
    fetch(origin + path, {
      method,
      signal,
      redirect: "manual",
      headers: { ...(token && { Authorization: `Bearer ${token}` }), ...headers },
      body: body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });

  async function send(...request: Parameters<typeof open>): Promise<Answer> {
    const response = await open(...request);
    const { status, headers } = response;
    return {
      status,
      headers,
      body: await (headers.get("Content-Type")?.includes("json") ? response.json() : response.text()),
    };
  }

  /** Rejects unless it is answered with 200. A path with no leading slash is under /api/v1. */
  async function ask(method: string, path: string, body?: unknown) {
    const answer = await send(method, path.startsWith("/") ? path : `/api/v1/${path}`, body);
    if (answer.status !== 200) throw new Error(`${method} ${path}: ${answer.status} ${JSON.stringify(answer.body)}`);
    return answer.body;
  }

  /** `messages` grows as they come. */
  async function stream(path: string) {
    const departure = new AbortController();
    const response = await open("GET", `/api/v1/${path}`, undefined, {}, departure.signal);
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    const messages = [];
    const read = async () => {
      let rest = "";
      for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) {
        const lines = (rest + chunk).split("\n");
        rest = lines.pop()!;
        for (const line of lines) messages.push(JSON.parse(line));
      }
    };
    const ended = read()
      .catch(() => {})
      .then(() => messages);
    const until = (what: string, passes) =>
      waitFor(what, () => messages.find(passes), { explain: () => JSON.stringify(messages).slice(-2000) });
    return { messages, ended, until, close: () => departure.abort() };
  }

  const get = (path: string) => ask("GET", path);
  const pathOf = ({ metadata }) => `workflows/${metadata.namespace}/${metadata.name}`;
  const until = (run, what: string, passes) => {
    let last;
    const look = async () => passes((last = await get(pathOf(run)))) && last;
    return waitFor(`${run.metadata.name} to ${what}`, look, {
      timeoutMs: 150_000,
      intervalMs: 150,
      explain: () => JSON.stringify(last?.status),
    });
  };
  const isSettled = ({ metadata, status }) => status?.finishedAt && !metadata.finalizers?.length;

  return {
    open,
    send,
    ask,
    get,
    stream,
    pathOf,
    until,
    create: (namespace: string, workflow: object) => ask("POST", `workflows/${namespace}`, { workflow }),
    change: (run, verb: string, body = {}) => ask("PUT", `${pathOf(run)}/${verb}`, body),
    settled: (run) => until(run, "be cleaned up", isSettled),
    suspended: (run) =>
      until(run, "wait", ({ status }) =>
        Object.values(status?.nodes ?? {}).some(({ type, phase }) => type === "Suspend" && phase === "Running"),
      ),
    logs: async (run, query = "") =>
      (await (await stream(`${pathOf(run)}/log?${query}`)).ended).map(({ result, error }) => result?.content ?? error),
  };
}

/** On a free port. Its client has the token of a server for this machine. */
export async function startServer(flags: readonly string[] = ["--runtime", "host"], options: CliOptions = {}) {
  const env = { WAKELESS_SERVER_TOKEN: TOKEN, ...options.env };
  const process = startCli(["server", "--port", "0", ...flags], { ...options, env });
  await process.waitForOutput(/^https?:.*\n/m);
  const { origin } = new URL(process.stdout().trim());
  return { ...clientOf(origin, TOKEN), origin, process, as: (token?: string) => clientOf(origin, token) };
}

export type Server = Awaited<ReturnType<typeof startServer>>;
export type Client = ReturnType<typeof clientOf>;

export const argoObject = (kind: string, name: string, spec: object) => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind,
  metadata: { name },
  spec,
});

/** A spec that ends at once, with no pod. */
export const INSTANT = { entrypoint: "main", templates: [{ name: "main", suspend: { duration: "0" } }] };
/** One that waits to be resumed. */
export const GATE = { entrypoint: "main", templates: [{ name: "main", suspend: {} }] };
