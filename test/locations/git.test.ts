import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { bench, secret, serve } from "./support.ts";

const identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.com"];
const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
const login = { usernameSecret: secret("user"), passwordSecret: secret("password") };

/** Serves "app", with three commits on two branches and a submodule, to one user. */
async function served() {
  const place = bench({ user: "me", password: "pass word", wrong: "guess" });
  const git = (folder: string, ...args: string[]) =>
    execFileSync("git", [...identity, "-C", place.at(folder), ...args], { env, encoding: "utf8" }).trim();
  const commit = (folder: string, text: string) => {
    place.write({ [`${folder}/version`]: text });
    git(folder, "add", "version");
    git(folder, "commit", "-qm", text);
    return git(folder, "rev-parse", "HEAD");
  };
  for (const name of ["app", "library"]) git("", "init", "-q", "--initial-branch=main", name);
  const first = commit("app", "first");
  place.write({ "app/.gitmodules": '[submodule "library"]\npath = library\nurl = ../library\n' });
  git("app", "update-index", "--add", "--cacheinfo", `160000,${commit("library", "shared")},library`, ".gitmodules");
  commit("app", "second");
  git("app", "checkout", "-qb", "topic");
  git("app", "update-ref", "refs/pull/1/head", commit("app", "topic"));
  git("app", "symbolic-ref", "HEAD", "refs/heads/main");

  const origin = await serve((request, response) => {
    if (request.headers.authorization !== `Basic ${btoa("me:pass word")}`) {
      return void response.writeHead(401, { "www-authenticate": "Basic" }).end();
    }
    const isGreeting = request.method === "GET";
    response.setHeader("content-type", `application/x-git-upload-pack-${isGreeting ? "advertisement" : "result"}`);
    const folder = place.at(request.url!.split("/")[1]!);
    const args = ["upload-pack", "--stateless-rpc", ...(isGreeting ? ["--advertise-refs"] : []), folder];
    const server = spawn("git", args, { env: { ...env, GIT_PROTOCOL: "version=2" } });
    request.pipe(server.stdin);
    server.stdout.pipe(response);
  });
  const clone = (name: string, fields: object) =>
    place.fetch({ git: { repo: `${origin}/app`, ...login, ...fields } }, name);
  return { ...place, git, first, clone, origin };
}

describe("a git artifact", () => {
  beforeAll(() => void vi.stubEnv("no_proxy", "127.0.0.1"));

  test("is cloned at the branch, revision and depth that it names", async () => {
    const { clone, read, git, first } = await served();
    const cases = {
      plain: [{}, "second"],
      branch: [{ branch: "topic", singleBranch: true, depth: 1, disableSubmodules: true }, "topic"],
      idle: [{ branch: "topic" }, "second"],
      named: [{ revision: "topic" }, "topic"],
      old: [{ revision: first, depth: 1 }, "first"],
      pull: [{ fetch: ["refs/pull/*"], revision: "refs/pull/1/head" }, "topic"],
    } as const;
    await Promise.all(Object.entries(cases).map(([name, [fields]]) => clone(name, fields)));
    for (const [name, [, version]] of Object.entries(cases))
      expect(read(join(name, "version")), name).toEqual({ "": version });
    expect([read("plain/library/version"), read("branch/library")]).toEqual([{ "": "shared" }, {}]);
    expect(git("plain", "status", "--porcelain")).toBe("");
    expect(git("old", "for-each-ref", "--format=%(refname)", "refs/heads")).toBe("refs/heads/main\nrefs/heads/topic");
    expect(git("branch", "rev-list", "--all", "--count")).toBe("1");
    expect(Object.values(read("plain")).join()).not.toContain("pass word");
  });

  test("may be empty, whatever revision it names", async () => {
    const { clone, git, origin } = await served();
    git("", "init", "-q", "empty");
    await clone("copy", { repo: `${origin}/empty`, revision: "main" });
    expect(git("copy", "remote", "get-url", "origin")).toBe(`${origin}/empty`);
  });

  test("says why it failed, leaves nothing, and takes no option or local path from a manifest", async () => {
    const { clone, read, at } = await served();
    const option = `--upload-pack=touch ${at("in/ran")}`;
    await expect(clone("in/a", { passwordSecret: secret("wrong") })).rejects.toThrow("Authentication failed");
    await expect(clone("in/a", { revision: "absent" })).rejects.toThrow("couldn't find remote ref absent");
    await expect(clone("in/a", { repo: at("app") })).rejects.toThrow("transport 'file' not allowed");
    for (const fields of [
      { repo: option },
      { revision: option },
      { branch: option, singleBranch: true },
      { fetch: [option] },
    ]) {
      await expect(clone("in/a", fields)).rejects.toThrow(/^git \w+ failed: .*--upload-pack/);
    }
    expect(read("in")).toEqual({});
  });
});
