import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { behavesLikeAKubelet, mounting } from "../kubelet/behaviour.ts";
import { keepsCompany } from "../kubelet/company.ts";
import { openKubelet, uniqueSleep } from "../kubelet/fixture.ts";
import { pod, sh } from "../kubelet/harness.ts";
import { movesArtifacts, openWithStore, stored, transferring } from "../kubelet/transfers.ts";

behavesLikeAKubelet("host");
keepsCompany("host");
movesArtifacts("host");

test.runIf(process.platform === "linux")("ends a quick step's daemon too", async () => {
  const kubelet = await openKubelet("host");
  const sleep = uniqueSleep();
  await kubelet.run(pod(sh(`mkfifo up; setsid sh -c 'echo >up; exec ${sleep.command}' & read _ <up`)));
  expect(sleep.count()).toBe(0);
});

test.runIf(process.platform === "linux")(
  "ends a step's daemon, and not that of a step that started later",
  async () => {
    const kubelet = await openKubelet("host");
    const [own, other] = [uniqueSleep(), uniqueSleep()];
    const baton = join(temporaryFolder(), "baton");
    const daemon = ({ command }) => `mkfifo up; setsid sh -c 'echo >up; exec ${command}' & read _ <up`;
    const first = await kubelet.start(pod(sh(`${daemon(own)}; until [ -e ${baton} ]; do sleep 0.02; done`)));
    await kubelet.start(pod(sh(`${daemon(other)}; touch ${baton}; wait`)));
    await kubelet.ended(first);
    expect(own.count()).toBe(0);
    await waitFor("the other step's daemon", () => other.count() === 1);
  },
);

test("says that a step needs a command", async () => {
  const kubelet = await openKubelet("host");
  expect(await kubelet.run(pod({ args: ["echo"] }))).toMatchObject({
    reason: "StartError",
    message: expect.stringContaining('cannot take one from the image "busybox:1"'),
  });
});

test.each([
  ["no-such-program", "executable file not found in $PATH"],
  ["/dev/null", "EACCES"],
  ["nul\0byte", "null bytes"],
])("says why %j cannot start", async (program, why) => {
  const kubelet = await openKubelet("host");
  expect(await kubelet.run(pod({ command: [program] }))).toMatchObject({
    reason: "StartError",
    message: expect.stringContaining(why),
  });
});

test("uses an absolute workingDir, and never creates one", async () => {
  const kubelet = await openKubelet("host");
  const folder = temporaryFolder();
  expect((await kubelet.run(pod(sh("pwd", { workingDir: folder })))).stdout).toBe(`${folder}\n`);
  expect((await kubelet.run(pod(sh("pwd", { workingDir: join(folder, "new") })))).reason).toBe("StartError");
  expect(existsSync(join(folder, "new"))).toBe(false);
  expect((await kubelet.run(pod(sh("pwd", { workingDir: "../../../../up" })))).stdout).toContain(kubelet.folder);
});

test("refuses a pod that mounts a volume", async () => {
  const { platform } = await openKubelet("host");
  const manifest = mounting("true", [{ source: { emptyDir: {} }, mountPath: "/data" }]);
  await expect(platform.create(manifest)).rejects.toThrow('cannot mount volume "v0"');
});

test("what an earlier step has left at an absolute path is no output of a later one", async () => {
  const { kubelet } = await openWithStore("host");
  const folder = temporaryFolder();
  const files = [join(folder, "out")];
  const annotations = transferring({ outputs: [stored("all", folder)] });
  const outputsOf = async (script: string) => {
    const { outputs, transfers } = await kubelet.run(pod(sh(script), { files, annotations }));
    return [outputs.files[0], JSON.stringify(transfers).includes("missing")];
  };
  // The step goes on until the clock that stamps files has.
  const writing = `echo new >${files[0]}; until touch now; test now -nt ${files[0]}; do :; done`;
  expect(await outputsOf(writing)).toEqual([{ content: "new\n" }, false]);
  expect(await outputsOf("true")).toEqual([{ problem: "unreadable" }, true]);
  expect(await outputsOf(writing)).toEqual([{ content: "new\n" }, false]);
});
