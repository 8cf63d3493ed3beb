// git over ssh: the real client and the real git, with a server that checks the user and the key.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import ssh from "ssh2";
import { describe, expect, onTestFinished, test } from "vitest";
import { bench, secret } from "../../locations/support.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";

const { Server, utils } = ssh;
const [host, own, other] = Array.from({ length: 3 }, () => utils.generateKeyPairSync("ecdsa", { bits: 256 }));

async function served() {
  const place = bench({ own: own.private, other: other.private });
  const git = (...args: string[]) =>
    execFileSync("git", [
      "-c",
      "user.name=tests",
      "-c",
      "user.email=tests@example.com",
      "-C",
      place.at("app"),
      ...args,
    ]);
  place.write({ "app/version": "first" });
  git("init", "-q");
  git("add", "version");
  git("commit", "-qm", "first");

  const users = new Set<string>();
  const known = utils.parseKey(own.public);
  const server = new Server({ hostKeys: [host.private] }, (client) => {
    client.on("error", () => {});
    client.on("authentication", (login) => {
      users.add(login.username);
      const isKnown = login.method === "publickey" && login.key.data.equals(known.getPublicSSH());
      if (isKnown && (!login.signature || known.verify(login.blob, login.signature, login.hashAlgo))) login.accept();
      else login.reject(["publickey"]);
    });
    client.on("session", (openSession) =>
      openSession().on("exec", (openChannel) => {
        const channel = openChannel();
        const program = spawn("git", ["upload-pack", place.at("app")]);
        channel.pipe(program.stdin).on("error", () => {});
        program.stdout.pipe(channel, { end: false });
        program.on("close", (code) => void (channel.exit(code), channel.end()));
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const at = (user: string, fields = {}) => ({
    git: {
      repo: `ssh://${user}127.0.0.1:${server.address().port}/app`,
      sshPrivateKeySecret: secret("own"),
      insecureIgnoreHostKey: true,
      ...fields,
    },
  });
  return { ...place, users, repo: at };
}

describe.skipIf(!onTestCluster)("git over ssh", () => {
  test.for([
    ["", "git"],
    ["deploy@", "deploy"],
  ])("clones from ssh://%shost as %s", async ([written, user]) => {
    const { fetch, read, repo, users } = await served();
    await fetch(repo(written), "clone");
    expect([read("clone/version"), users]).toEqual([{ "": "first" }, new Set([user])]);
  });

  test("fails at once with a wrong key, or a host that it does not know", async () => {
    const { fetch, repo } = await served();
    await expect(fetch(repo("", { sshPrivateKeySecret: secret("other") }), "a")).rejects.toThrow("Permission denied");
    await expect(fetch(repo("", { insecureIgnoreHostKey: false }), "a")).rejects.toThrow(
      "Host key verification failed",
    );
  });
});
