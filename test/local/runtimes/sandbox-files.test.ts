import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { temporaryFolder } from "../../support/cli.ts";
import { skipUnlessSandbox } from "../../support/runtimes.ts";
import { driverPath } from "../kubelet/fixture.ts";
import { pod, sh } from "../kubelet/harness.ts";

beforeEach(skipUnlessSandbox);

const PRIVATE = "made-up-private-value";
const WORKS = "#!/bin/sh\necho works";
const calling = (path: string) => `#!/bin/sh\nexec "$(dirname "$(readlink -f "$0")")/${path}"`;

/** Content that starts with `#!` makes a program, and with `->` a link. */
function folderWith(files: Record<string, string>) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (content.startsWith("->")) symlinkSync(content.slice(2), path);
    else writeFileSync(path, content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
  }
  return folder;
}

/** What a step prints that runs `tool`, and then looks for private files in the folder. */
function look(folder: string, { cwd, env, through = [] }) {
  const manifests = [pod(sh(`tool; grep -Rls ${PRIVATE} ${folder}; true`))];
  const input = JSON.stringify({ folder: join(temporaryFolder(), "run"), runtime: "sandbox", manifests });
  const [program, ...args] = [...through, process.execPath, driverPath()];
  const [{ stdout, stderr }] = JSON.parse(execFileSync(program, args, { cwd, env, input, encoding: "utf8" }));
  return stdout + stderr;
}

const PROJECT = { "project/.env": PRIVATE, "project/notes.txt": PRIVATE, "project/lib/keys.rb": PRIVATE };

test.for<[string, string, Record<string, string>]>([
  ["a project's bin", "project/bin", { "project/bin/tool": WORKS, "project/bin/.env": PRIVATE }],
  ["a project itself", "project", { "project/tool": WORKS }],
  ["a project's scripts", "project/scripts", { "project/scripts/tool": WORKS, "project/scripts/key.pem": PRIVATE }],
  ["a link to a project", "tools", { tools: "->project", "project/tool": WORKS }],
  ["a link to a project's bin", "bin", { bin: "->project/bin", "project/bin/tool": WORKS }],
  ["the bin of a link to a project", "now/bin", { now: "->project", "project/bin/tool": WORKS }],
  [
    "a bin with links into its project",
    "project/bin",
    {
      "project/bin/tool": "->../tool.sh",
      "project/tool.sh": WORKS,
      "project/bin/up": "->..",
      "project/bin/env": "->../.env",
    },
  ],
  [
    "a ~/.local that is a link",
    ".local/bin",
    { ".local": "->disk", "disk/bin/tool": WORKS, "disk/share/keyring": PRIVATE },
  ],
  ["a toolchain with no bin", "dotnet", { "dotnet/tool": calling("host/fxr/real"), "dotnet/host/fxr/real": WORKS }],
  ["the home folder's bin", "bin", { "bin/tool": WORKS, "lib/key": PRIVATE }],
  ["a bin among a tool's credentials", ".cloud/bin", { ".cloud/bin/tool": WORKS, ".cloud/token.json": PRIVATE }],
  [
    "npm's programs",
    "project/node_modules/.bin",
    {
      "project/node_modules/.bin/tool": "->../tool/main",
      "project/node_modules/tool/main": WORKS,
      "project/node_modules/.cache/run": PRIVATE,
    },
  ],
  [
    "a virtual environment",
    "project/.venv/bin",
    {
      "project/.venv/pyvenv.cfg": "",
      "project/.venv/bin/tool": calling("python"),
      "project/.venv/bin/python": "->../../../pythons/3/bin/python",
      "pythons/3/bin/python": calling("../lib/real"),
      "pythons/3/lib/real": WORKS,
    },
  ],
  [
    "conda",
    "conda/bin",
    {
      "conda/conda-meta/history": "",
      "conda/bin/tool": calling("../odd/real"),
      "conda/odd/real": WORKS,
      "conda/.condarc": PRIVATE,
    },
  ],
  [
    "an installed prefix",
    "sdk/bin",
    { "sdk/bin/tool": calling("../libexec/real"), "sdk/libexec/real": WORKS, "sdk/key": PRIVATE },
  ],
  ...["specifications", "libexec", "shims", "LICENSE", "lib/modules"].map((name) => [
    `a repository that has ${name}`,
    "shop/bin",
    { "shop/.git/config": PRIVATE, "shop/bin/tool": WORKS, [`shop/${name}/a`]: PRIVATE, "shop/lib/b": PRIVATE },
  ]),
  [
    "a part of a repository",
    "mono/api/bin",
    { "mono/.git/config": "", "mono/api/LICENSE": "", "mono/api/bin/tool": WORKS, "mono/api/lib/key": PRIVATE },
  ],
  ...[
    ["a launcher beside its jar", "uml", "uml.jar"],
    ["a .NET tool", ".dotnet/tools", ".store/real"],
    ["a tool with libs", "kafka/bin", "../libs/real"],
    ["a tool with settings", "sbt/bin", "../conf/real"],
    ["an unpacked release", "app/bin", "../odd/real", "app/LICENSE.txt"],
    ["a cloned version manager", ".rbenv/shims", "../odd/real", ".rbenv/bin/rbenv", ".rbenv/.git/HEAD"],
    ["what such a one installed", ".nvm/v/bin", "../lib/real", ".nvm/nvm-exec", ".nvm/.git/HEAD"],
    ["a toolchain in a project", "project/go/bin", "../odd/real", "project/go/pkg/tool/a"],
  ].map(([what, entry, part, ...marks]) => [
    what,
    entry,
    {
      [`${entry}/tool`]: `#!/bin/sh\ncat "\${0%/*}/${part}"`,
      [join(entry, part)]: "works\n",
      ...Object.fromEntries(marks.map((mark) => [mark, ""])),
    },
  ]),
])("with %s on PATH, a step has the programs and nothing private", ([, entry, files]) => {
  const home = folderWith({ ...PROJECT, ...files });
  const env = { HOME: home, PATH: `.:${join(home, entry)}:/usr/bin:/bin` };
  expect(look(home, { cwd: "/", env })).toBe("works\n");
});

test("the working folder is a project, with no file to say so", () => {
  const home = folderWith({ "work/bin/tool": WORKS, "work/lib/key": PRIVATE, "work/versions/key": PRIVATE });
  const env = { HOME: home, PATH: `${home}/work/bin:/usr/bin:/bin` };
  expect(look(home, { cwd: join(home, "work"), env })).toBe("works\n");
});

test("inside a system folder, the home folder, the runs, the project and what only root reads are hidden", ({
  skip,
}) => {
  if (process.getuid?.() !== 0) skip("needs root, to put folders in /opt and /etc");
  const opt = folderWith({
    "user/.ssh/key": PRIVATE,
    "store/runs/other/secret": PRIVATE,
    "project/.git/config": PRIVATE,
    "project/flows/notes": PRIVATE,
    "project/bin/tool": "#!/bin/sh\ncat /opt/shared/word /etc/default/open",
    "shared/word": "works\n",
  });
  const settings = folderWith({ open: "too\n", closed: PRIVATE, "keys/one": PRIVATE });
  const script = `chmod 755 ${settings}; chmod 640 ${settings}/closed; chmod 700 ${settings}/keys
    mount --bind ${opt} /opt; mount --bind ${settings} /etc/default; cd /opt/project/flows; exec "$@"`;
  const env = { HOME: "/opt/user", WAKELESS_HOME: "/opt/store", PATH: "/opt/project/bin:/usr/bin:/bin" };
  const through = ["unshare", "--mount", "sh", "-ec", script, "sh"];
  expect(look("/opt /etc/default", { cwd: "/", env, through })).toBe("works\ntoo\n");
});
