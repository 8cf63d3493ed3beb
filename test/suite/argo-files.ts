// What steps that were written for Argo expect of their pod.
import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { nodeNamed, shell, SHELL_IMAGE, workflow } from "../support/workflows.ts";
import { expectEnding, outputsOf } from "./graph.ts";
import type { Place } from "./place.ts";
import { FOR_EVER, helping, sideBySide } from "./templates.ts";

const script = (name: string, fields: object) => ({ name, script: { image: SHELL_IMAGE, command: ["sh"], ...fields } });
const repeated = (count: number) => `{{=sprig.repeat(${count}, '0123456789')}}`;

export function argoFileBehaviour(place: Place) {
  it("passes no path for a script with no source, and lets a script change its own file", async () => {
    const templates = sideBySide(
      script("bare", { command: ["sh", "-c", '[ "$*" = only ]', "sh"], args: ["only"] }),
      script("made-runnable", { command: ["sh", "-c", 'chmod 700 "$0" && "$0"'], source: "#!/bin/sh\ntrue" }),
      script("with-neighbour", { source: 'echo "exit 0" > "$(dirname "$0")/other" && . "$(dirname "$0")/other"' }),
    );
    expectEnding(await place.run(workflow(templates)), "Succeeded");
  });

  it("runs a long script whole, and passes a long argument as a file", async () => {
    // It does not compress, and the kubelet must leave its dollars alone.
    const data = `${randomBytes(240_000).toString("base64")}$$é$(HOME)`;
    const source = `[ "$(wc -c <<'END'\n${data}\nEND\n)" -eq ${Buffer.byteLength(data) + 1} ]`;
    const check = '[ "$1" = short ] && [ "$(wc -c < "${2#@}")" -eq 200000 ] && [ ${#3} -eq 131070 ]';
    const templates = sideBySide(
      script("long-script", { source }),
      shell("long-argument", check, { container: { args: ["sh", "short", repeated(20_000), repeated(13_107)] } }),
    );
    expectEnding(await place.run(workflow(templates)), "Succeeded");
  });

  it.runIf(place.hasRepository)("gives a step a long raw artifact", async () => {
    const inputs = { artifacts: [{ name: "data", path: "data", raw: { data: repeated(40_000) } }] };
    const container = place.isolated ? { workingDir: "/" } : {};
    const run = await place.run(workflow([shell("main", '[ "$(wc -c < data)" -eq 400000 ]', { inputs, container })]));
    expectEnding(run, "Succeeded");
  });

  it.skipIf(place.runtime === "container")("ends a step that sends itself SIGTERM, also beside a sidecar", async () => {
    const abort = "kill -TERM $$$$; sleep 5";
    const calls = ["alone", "accompanied"].map((name) => ({ name, template: name, continueOn: { failed: true } }));
    const run = await place.run(
      workflow([
        { name: "main", steps: [calls] },
        shell("alone", abort),
        shell("accompanied", abort, { sidecars: [helping("proxy", FOR_EVER)] }),
      ]),
    );
    expect(calls.map(({ name }) => nodeNamed(run, name).outputs?.exitCode)).toEqual(["143", "143"]);
  });

  it("takes the progress of a step that declares it from its file", async () => {
    const step = shell("main", 'echo 1/8 > "$ARGO_PROGRESS_FILE"; echo 3/8 >> "$ARGO_PROGRESS_FILE"; sleep 9; exit 1', {
      progress: "0/100",
    });
    const run = await place.run(workflow([step]));
    expect([run.status?.phase, run.status?.progress]).toEqual(["Failed", "3/8"]);
  });

  if (!place.isolated) return;

  it("shares /var/run/argo among a pod's containers, and keeps the template there", async () => {
    const step = shell(
      "main",
      'cd /var/run/argo && grep -q \'"name":"main"\' /var/run/argo/template && cp note state',
      {
        initContainers: [helping("prepare", "echo ready > /var/run/argo/note")],
        outputs: { parameters: [{ name: "state", valueFrom: { path: "/var/run/argo/state" } }] },
      },
    );
    const run = await place.run(workflow([step]));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ state: "ready" });
  });

  it("shows a sidecar's processes only with shareProcessNamespace, and still ends what main leaves behind", async () => {
    const sidecars = [helping("worker", "trap 'exit 143' TERM; sleep 777 & touch /var/run/argo/up; wait")];
    const sees = "cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -q 'sleep 77[7]'";
    const templates = sideBySide(
      shell("apart", `until [ -e /var/run/argo/up ]; do sleep 0.1; done; sleep 1; ! ${sees}`, { sidecars }),
      shell("shared", `setsid sleep 600 & until ${sees}; do sleep 0.1; done`, {
        sidecars,
        podSpecPatch: "shareProcessNamespace: true",
      }),
    );
    expectEnding(await place.run(workflow(templates)), "Succeeded");
  });

  it("holds a container before and after its command, and then leaves its exit code", async () => {
    const env = ["BEFORE", "AFTER"].map((when) => ({ name: `ARGO_DEBUG_PAUSE_${when}`, value: "true" }));
    const until = (file: string) => `until [ -e ${file} ]; do sleep 0.1; done`;
    const release = [
      `${until("/var/run/argo/ctr/paused")}; cd /var/run/argo/ctr/paused; sleep 1; [ ! -e ran ]; touch before`,
      `${until("ran")}; sleep 1; [ ! -e exitcode ]; touch after`,
      `${until("exitcode")}; [ "$(cat exitcode)" = 0 ]`,
    ];
    const containers = [
      helping("paused", "touch /var/run/argo/ctr/paused/ran", { env }),
      helping("person", `set -e; ${release.join("; ")}`),
    ];
    expectEnding(await place.run(workflow([{ name: "main", containerSet: { containers } }])), "Succeeded");
  });

  it.runIf(place.hasRepository)("lets a patch mount the volume of inputs, which has each by its name", async () => {
    const volumeMounts = [{ name: "input-artifacts", mountPath: "/staged" }];
    const step = shell("main", "grep -x amended /in/settings.txt", {
      inputs: { artifacts: [{ name: "settings", path: "/in/settings.txt", raw: { data: "ready\n" } }] },
      initContainers: [helping("prepare", "grep -x ready /staged/settings && echo amended >> /staged/settings")],
      podSpecPatch: JSON.stringify({ initContainers: [{ name: "prepare", volumeMounts }] }),
    });
    expectEnding(await place.run(workflow([step])), "Succeeded");
  });
}
