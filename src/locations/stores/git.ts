// Clones with the git command. A manifest's words always follow `--` or `--end-of-options`, or an option's `=`.
import { spawn } from "node:child_process";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { hasCode } from "../../util/errors.ts";
import { WITHHELD } from "../conceal.ts";
import type { TransferContext } from "../context.ts";
import { isTransientStatus, StoreError, TransientError } from "../errors.ts";
import { withScratch } from "../files.ts";
import { gitEnvironment, type GitLocation } from "./git-environment.ts";

type Git = (...args: string[]) => Promise<string>;

interface RunOptions {
  readonly env: NodeJS.ProcessEnv;
  readonly signal: AbortSignal | undefined;
  readonly enter: readonly string[];
}

const KEPT_CHARACTERS = 1000;
const TRACE_FD = 3;
const TRANSIENT =
  /Connection (reset|refused|timed out)|(Couldn't|Failed to) connect|is unreachable|No route to host|early EOF|RPC failed; curl|Empty reply|too slow|Timeout was reached|timed out after|unexpected eof|SSL_ERROR_SYSCALL|non-properly terminated|(kex|ssh)_exchange_identification/i;
const HTTP_STATUS = /(?:returned error:|RPC failed; HTTP) (\d{3})/;
const UNRESOLVED_HOST = /(?:Could not resolve (?:host:|proxy:|hostname)|unable to look up) ([\w.-]+)/;
/** Where git passes on what a server has said. */
const SERVERS_WORDS = /(?<=^remote:|remote error:|redirecting to|^ *redirect:|returned error: \d{3}) .*\S/gm;

/** `folder` does not exist yet. */
export function cloneRepository(location: GitLocation, folder: string, context: TransferContext): Promise<void> {
  const { repo, branch, singleBranch, revision, fetch = [] } = location;
  if (singleBranch && !branch) throw new Error("git.singleBranch needs git.branch");
  const depth = location.depth ? [`--depth=${location.depth}`] : [];
  return withScratch(context.scratch ?? tmpdir(), async (home) => {
    const tunnel = await context.tunnelTo?.(hostOf(repo));
    // This machine's proxy has no way into the run's network.
    const env = { ...(await gitEnvironment(location, home, context)), ...(tunnel && { no_proxy: hostOf(repo) }) };
    const options = { env, signal: context.signal, enter: tunnel?.enter ?? [] };
    const git: Git = (...args) => run(args, folder, options);
    const choice = singleBranch ? ["--single-branch", `--branch=${branch}`] : ["--no-single-branch"];
    await run(["clone", "--quiet", ...depth, ...choice, "--", repo, folder], home, options);
    if ((await git("for-each-ref", "--count=1")) === "") return;
    if (fetch.length > 0) {
      await git("fetch", "--quiet", "--update-head-ok", ...depth, "--", "origin", ...fetch.map(withDestination));
    }
    if (revision) {
      await git("checkout", "--quiet", "--force", "--detach", await commitOf(revision, depth, git));
      // As in Argo, so that a step can say `git diff release`.
      const heads = singleBranch ? `refs/heads/${branch}` : "refs/heads/*";
      await git("fetch", "--quiet", ...depth, "--", "origin", `+${withDestination(heads)}`);
    }
    if (!location.disableSubmodules) await git("submodule", "--quiet", "update", "--init", "--recursive");
  });
}

/** Of a URL, or of `user@host:path`. */
function hostOf(repo: string): string {
  return URL.parse(repo)?.hostname || repo.replace(/^[^@/]*@|:.*/g, "");
}

function withDestination(refspec: string): string {
  return /^\+?refs\/[^:]*$/.test(refspec) ? `${refspec}:${refspec.replace("+", "")}` : refspec;
}

async function commitOf(revision: string, depth: string[], git: Git): Promise<string> {
  const find = (name: string): Promise<string> => git("rev-parse", "--verify", "--end-of-options", `${name}^{commit}`);
  return find(revision)
    .catch(() => find(`origin/${revision}`))
    .catch(async () => {
      // A shallow clone lacks older commits, and any clone lacks refs such as those of pull requests.
      await git("fetch", "--quiet", ...depth, "--", "origin", revision);
      return find("FETCH_HEAD");
    });
}

async function run(args: string[], cwd: string, { env, signal, enter }: RunOptions): Promise<string> {
  signal?.throwIfAborted();
  const [program = "git", ...rest] = [...enter, "git", ...args];
  // In a group of its own, so that its helpers can be stopped with it.
  const child = spawn(program, rest, {
    cwd,
    // Only the trace shows an answer's headers.
    env: { ...env, GIT_TRACE_CURL: String(TRACE_FD), GIT_TRACE_CURL_NO_DATA: "1" },
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const stdout = lastLinesOf(child.stdout);
  const stderr = lastLinesOf(child.stderr);
  let retryAfter: string | undefined;
  onLines(
    child.stdio[TRACE_FD],
    (line) => (retryAfter = /Recv header: retry-after:(.*)/i.exec(line)?.[1] ?? retryAfter),
  );
  const stop = (): void => {
    if (child.pid !== undefined && child.exitCode === null && !child.signalCode) process.kill(-child.pid, "SIGKILL");
  };
  signal?.addEventListener("abort", stop);
  try {
    await once(child, "close");
  } catch (error) {
    throw hasCode(error, "ENOENT") ? new Error("a git artifact needs the git command, which is not on PATH") : error;
  } finally {
    signal?.removeEventListener("abort", stop);
  }
  signal?.throwIfAborted();
  if (child.exitCode === 0) return stdout.join("\n");
  throw await failureOf(`git ${args[0]} failed`, stderr.join("\n"), retryAfter);
}

function onLines(input: unknown, listener: (line: string) => void): void {
  if (input instanceof Readable) createInterface({ input }).on("line", listener);
}

/** Fills as the stream is read. A line is kept whole or not at all, since a part of a Secret could not be concealed. */
function lastLinesOf(stream: Readable | null): string[] {
  const lines: string[] = [];
  onLines(stream, (line) => {
    if (line.trim() !== "" && line.length <= KEPT_CHARACTERS) lines.push(line);
    while (lines.join("").length > KEPT_CHARACTERS) lines.shift();
  });
  return lines;
}

async function failureOf(subject: string, stderr: string, retryAfter: string | undefined): Promise<Error> {
  const worded = (text: string): string =>
    `${subject}: ${text
      .replace(/(\w:\/\/)[^/@\s]*@/g, "$1")
      .trim()
      .replace(/\s*\n\s*/g, "; ")}`;
  const own = stderr.replace(SERVERS_WORDS, ` (${WITHHELD})`);
  const host = UNRESOLVED_HOST.exec(own)?.[1];
  // git has the same words for a name that does not exist and for a resolver that is away.
  if (host !== undefined) await lookup(host);
  const status = HTTP_STATUS.exec(own)?.[1];
  const isTemporary = status ? isTransientStatus(Number(status)) : host !== undefined || TRANSIENT.test(own);
  return new (isTemporary ? TransientError : StoreError)(worded(stderr), { unquoted: worded(own), retryAfter });
}
