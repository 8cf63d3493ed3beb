import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { temporaryFolder } from "../../support/cli.ts";
import { skipUnlessSandbox } from "../../support/runtimes.ts";
import { behavesLikeAKubelet, mounting, mountsVolumes, supplied } from "../kubelet/behaviour.ts";
import { keepsCompany } from "../kubelet/company.ts";
import { driverPath, openKubelet } from "../kubelet/fixture.ts";
import { manifestOf, pod, sh } from "../kubelet/harness.ts";
import { movesArtifacts, movesArtifactsInVolumes, openWithStore, stored, transferring } from "../kubelet/transfers.ts";

const NOBODY = 65534;

beforeEach(skipUnlessSandbox);

behavesLikeAKubelet("sandbox");
mountsVolumes("sandbox");
keepsCompany("sandbox");
movesArtifacts("sandbox");
movesArtifactsInVolumes("sandbox");

test("a command that has no handler dies of a signal, and nothing is added to its output", async () => {
  const kubelet = await openKubelet("sandbox");
  expect(await kubelet.run(pod(sh("kill -TERM $$")))).toMatchObject({ exitCode: 143, stdout: "", stderr: "" });
});

test("a command can signal its own process group", async () => {
  const kubelet = await openKubelet("sandbox");
  const step = await kubelet.run(pod(sh("trap '' USR1; kill -USR1 0; sleep 0.2; echo survived")));
  expect(step).toMatchObject({ exitCode: 0, stdout: "survived\n" });
});

test.for(["sandbox", "host"])(
  "in the %s runtime, a variable may have any name that Kubernetes allows",
  async (runtime) => {
    const kubelet = await openKubelet(runtime);
    const names = ["MY VAR", "#it's", '\\c "${HOME}" \\', "-u"];
    const env = names.map((name) => ({ name, value: "set" }));
    const { stdout } = await kubelet.run(pod({ ...sh("", { env }), command: ["env"], args: [] }));
    expect(stdout.split("\n")).toEqual(expect.arrayContaining(names.map((name) => `${name}=set`)));
  },
);

test("an output folder leaves out the toolchains that show in it", async () => {
  const outer = temporaryFolder();
  mkdirSync(join(outer, "deep/tool/bin"), { recursive: true });
  writeFileSync(join(outer, "deep/tool/bin/program"), "");
  vi.stubEnv("PATH", `${outer}/deep/tool/bin:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { kubelet } = await openWithStore("sandbox");
  const outputs = [stored("all", outer)];
  await kubelet.run(
    pod(sh(`cp ${outer}/deep/tool/bin/program ${outer}/own`), { annotations: transferring({ outputs }) }),
  );
  const annotations = transferring({ inputs: [stored("all", "/in")] });
  expect((await kubelet.run(pod(sh("find /in"), { annotations }))).stdout).toBe("/in\n/in/own\n");
});

test("a link in a volume cannot make a mount point outside", async () => {
  const kubelet = await openKubelet("sandbox");
  const outside = temporaryFolder();
  await kubelet.platform.create(manifestOf("PersistentVolumeClaim", "work"));
  const work = { source: { persistentVolumeClaim: { claimName: "work" } }, mountPath: "/w" };
  await kubelet.run(mounting(`ln -s ${outside} /w/link`, [work]));
  const inner = { source: { emptyDir: {} }, mountPath: "/w/link/inner" };
  expect((await kubelet.run(mounting("touch /w/link/inner/f", [work, inner]))).exitCode).toBe(0);

  const foreign = { source: { hostPath: { path: outside } }, mountPath: "/w/link" };
  expect((await kubelet.run(mounting("true", [foreign, inner]))).message).toContain("hostPath");
  expect(readdirSync(outside)).toEqual([]);
});

test.for([
  ["this user", undefined],
  ["an ordinary user", NOBODY],
] as const)("run by %s, a step has the toolchains and changes nothing outside", ([, uid], { skip }) => {
  const user = { uid, gid: uid, cwd: "/" };
  if (uid && process.getuid?.() !== 0) skip("needs root, to become another user");
  const asUser = ["--user", "--map-root-user", "--mount", process.execPath, "--version"];
  if (uid && spawnSync("unshare", asUser, user).status !== 0) skip("needs user namespaces, and a Node for all users");

  const home = temporaryFolder();
  const files = {
    ".ssh/key": "",
    ".local/share/keyring": "",
    ".local/bin/other": "",
    ".tool/shims/tool": `#!/bin/sh\nexec ${home}/.tool/versions/real`,
    ".tool/versions/real": "#!/bin/sh\necho from the toolchain",
  };
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content, { mode: 0o755 });
  }
  if (uid) execFileSync("chown", ["-R", `${uid}:${uid}`, home]);
  const stray = `${basename(home)}-stray`;
  const settings = { source: { configMap: { name: "settings" } }, mountPath: `/etc/${stray}` };
  const manifests = [
    pod(sh("tool; pwd; echo ${LEAK-unset}; cd; ls -A . .local; ls -d /proc/[0-9]* | wc -l")),
    pod(sh(`for f in / /tmp ~ /etc /usr ~/.tool; do touch $f/${stray} && echo yes || echo no; done`)),
    mounting(`cat /etc/${stray}/colour; test -r /etc/passwd -a ! -w /etc/passwd -a ! -w /etc/hosts`, [settings]),
    pod(sh("mkdir -p /locked/in; touch /locked/in/f; chmod 0 /locked/in /locked; mount -o remount,rw,bind /usr")),
    pod(
      sh("until test -s /tmp/hook; do sleep 0.02; done; cat /tmp/hook", {
        lifecycle: { postStart: { exec: { command: ["sh", "-c", "test -w /usr || tool >/tmp/hook"] } } },
      }),
    ),
  ];
  const output = execFileSync(process.execPath, [driverPath()], {
    ...user,
    env: { HOME: home, LEAK: "1", PATH: `${home}/.tool/shims:${home}/.local/bin:/usr/bin:/bin` },
    input: JSON.stringify({ folder: join(home, "run"), runtime: "sandbox", manifests, supplied }),
  });

  const [looks, writes, mounts, locks, hooked] = JSON.parse(output.toString());
  expect(looks.stdout).toMatch(/^from the toolchain\n\/\nunset\n\.:\n\.local\n\.tool\n\n\.local:\nbin\n[34]\n$/);
  expect(writes.stdout).toBe("yes\nyes\nyes\nno\nno\nno\n");
  expect(mounts).toMatchObject({ stdout: "blue", exitCode: 0 });
  expect(locks.exitCode).toBe(32);
  expect(hooked.stdout).toBe("from the toolchain\n");
  expect(["/", "/tmp", home, "/etc", "/usr"].filter((folder) => existsSync(join(folder, stray)))).toEqual([]);
  expect(readdirSync(join(home, "run")).sort()).toEqual(["children.jsonl", "logs"]);
});
