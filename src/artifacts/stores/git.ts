// Clones with the git command. A manifest's words always follow `--` or `--end-of-options`, or an option's `=`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import type { TransferContext } from "../context.ts";
import { hasCode } from "../error-code.ts";
import { TransientError } from "../errors.ts";
import { withScratch } from "../scratch.ts";
import { gitEnvironment, type GitLocation } from "./git-environment.ts";

type Git = (...args: string[]) => Promise<string>;

const KEPT_CHARACTERS = 1000;
const TRANSIENT =
  /Connection (reset|refused|timed out)|Couldn't connect|Failed to connect|early EOF|RPC failed|Empty reply|too slow|Temporary failure|error: (429|50[0234])/i;

/** `folder` does not exist yet. */
export function cloneRepository(location: GitLocation, folder: string, context: TransferContext): Promise<void> {
  const { repo, branch, singleBranch, revision, fetch = [] } = location;
  if (singleBranch && !branch) throw new Error("git.singleBranch needs git.branch");
  const depth = location.depth ? [`--depth=${location.depth}`] : [];
  return withScratch(context.scratch ?? tmpdir(), async (home) => {
    const env = await gitEnvironment(location, home, context);
    const git: Git = (...args) => run(args, folder, env, context.signal);
    const choice = [singleBranch ? "--single-branch" : "--no-single-branch", ...(branch ? [`--branch=${branch}`] : [])];
    await run(["clone", "--quiet", ...depth, ...choice, "--", repo, folder], home, env, context.signal);
    if (fetch.length > 0) {
      await git("fetch", "--quiet", "--update-head-ok", ...depth, "--", "origin", ...fetch.map(withDestination));
    }
    if (revision) await git("checkout", "--quiet", "--force", "--detach", await commitOf(revision, depth, git));
    if (!location.disableSubmodules) await git("submodule", "--quiet", "update", "--init", "--recursive");
  });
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

async function run(args: string[], cwd: string, env: NodeJS.ProcessEnv, signal?: AbortSignal): Promise<string> {
  signal?.throwIfAborted();
  // In a group of its own, so that its helpers can be stopped with it.
  const child = spawn("git", args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].on("data", (chunk) => (printed[stream] = `${printed[stream]}${chunk}`.slice(-KEPT_CHARACTERS)));
  }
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
  if (child.exitCode === 0) return printed.stdout.trim();
  const reason = printed.stderr
    .replace(/(\w:\/\/)[^/@\s]*@/g, "$1")
    .trim()
    .replace(/\s*\n\s*/g, "; ");
  throw new (TRANSIENT.test(reason) ? TransientError : Error)(`git ${args[0]} failed: ${reason}`);
}
