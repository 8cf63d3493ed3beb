// All that git is told of credentials and limits. None of it is on a command line, or ends up in the clone.
import { writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { orUndefined } from "../../util/errors.ts";
import type { TransferContext } from "../context.ts";
import { STALL_TIMEOUT_MS } from "../errors.ts";
import { secretText } from "../secrets.ts";

export type GitLocation = NonNullable<ArtifactLocation["git"]>;

const INHERITED = /^(PATH|GIT_EXEC_PATH|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR)|(https?|all|no)_proxy)$/i;
const CREDENTIAL_HELPER = `!f() { printf 'username=%s\\npassword=%s\\n' "$WAKELESS_USERNAME" "$WAKELESS_PASSWORD"; }; f`;

/** The machine's own git configuration and keys stay out of it. `home` is a private, empty folder. */
export async function gitEnvironment(
  git: GitLocation,
  home: string,
  context: TransferContext,
): Promise<NodeJS.ProcessEnv> {
  const username = await secretText(git.usernameSecret, context);
  const password = await secretText(git.passwordSecret, context);
  if (/[\n\0]/.test(`${username}${password}`)) throw new Error("the git username and password must be one line each");

  const settings = new Map([
    ["http.lowSpeedLimit", "1"],
    ["http.lowSpeedTime", String(STALL_TIMEOUT_MS / 1000)],
    ["http.sslVerify", String(!git.insecureSkipTLS)],
    ["gc.auto", "0"],
    ["maintenance.auto", "false"],
  ]);
  // For this server only: a submodule can name any other.
  if ((username ?? password) !== undefined && /^https?:/.test(git.repo) && URL.canParse(git.repo)) {
    settings.set(`credential.${new URL(git.repo).origin}.helper`, CREDENTIAL_HELPER);
  }
  const numbered = [...settings].flatMap(([key, value], index): [string, string][] => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  const mark = context.markProcess?.();
  return {
    ...Object.fromEntries([...Object.entries(process.env).filter(([name]) => INHERITED.test(name)), ...numbered]),
    ...(await sshEnvironment(git, home, context)),
    ...(mark && { [mark.name]: mark.value }),
    HOME: home,
    LC_ALL: "C",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_COUNT: String(settings.size),
    GIT_TERMINAL_PROMPT: "0",
    // Not `file`, which would read this machine's disk, and not `ext`, which would run a command.
    GIT_ALLOW_PROTOCOL: "https:http:ssh:git",
    WAKELESS_USERNAME: username ?? "git",
    WAKELESS_PASSWORD: password ?? "",
  };
}

async function sshEnvironment(git: GitLocation, home: string, context: TransferContext): Promise<NodeJS.ProcessEnv> {
  const key = await secretText(git.sshPrivateKeySecret, context);
  if (key !== undefined) await writeFile(join(home, "key"), `${key}\n`, { mode: 0o600 });
  const options = [
    // ssh keeps the first value that it meets, so this would win over the address's own.
    ...(/^(ssh:\/\/)?[^/]*@/.test(git.repo) ? [] : ["User=git"]),
    "BatchMode=yes",
    "IdentitiesOnly=yes",
    "ConnectTimeout=30",
    "ServerAliveInterval=30",
    ...(git.insecureIgnoreHostKey
      ? ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null"]
      : ["StrictHostKeyChecking=yes"]),
  ];
  const identity = key === undefined ? "-o PubkeyAuthentication=no" : '-i "$HOME/key"';
  return {
    GIT_SSH_COMMAND: `ssh -F /dev/null ${identity} ${options.map((option) => `-o ${option}`).join(" ")}`,
    GIT_SSH_VARIANT: "ssh",
    ...(key !== undefined && !orUndefined(userInfo) && (await standInAccount(home))),
  };
}

/** ssh refuses to run under a UID that has no name, and a pod may be given any UID. */
async function standInAccount(home: string): Promise<NodeJS.ProcessEnv> {
  const passwd = join(home, "passwd");
  await writeFile(passwd, `wakeless:x:${process.getuid?.()}:${process.getgid?.()}::${home}:/bin/sh\n`);
  return { LD_PRELOAD: "libnss_wrapper.so", NSS_WRAPPER_PASSWD: passwd, NSS_WRAPPER_GROUP: "/etc/group" };
}
