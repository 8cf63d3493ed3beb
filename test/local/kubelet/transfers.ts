// How artifacts reach a step and leave it. The tests of each runtime include these.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ANNOTATION } from "../../../src/model/keys.ts";
import { temporaryFolder } from "../../support/cli.ts";
import { mounting } from "./behaviour.ts";
import { named } from "./company.ts";
import { openKubelet } from "./fixture.ts";
import { manifestOf, pod, sh } from "./harness.ts";

export const stored = (name: string, path: string, more = {}) => ({ name, path, s3: { key: name }, ...more });
export const raw = (path: string, data: string, more = {}) => ({ name: "raw", path, raw: { data }, ...more });
export const PLAIN = { archive: { none: {} } };

export function transferring(request) {
  return { [ANNOTATION.transfers]: JSON.stringify({ inputs: [], outputs: [], logs: [], ...request }) };
}

export async function openWithStore(runtime: string, options = {}) {
  const store = temporaryFolder();
  return { kubelet: await openKubelet(runtime, { artifactFolder: store, ...options }), store };
}

export function movesArtifacts(runtime: string) {
  const at = (path: string) => (runtime === "host" ? path : `/tmp/${path}`);

  test("passes files and folders on, also after a failure, and archives the log", async () => {
    const { kubelet, store } = await openWithStore(runtime);
    const script = `cd ${at(".")}; mkdir -p tree/deep; echo leaf >tree/deep/f; ln -s deep/f tree/link; ln -s tree via
      printf '#!/bin/sh\\necho ran' >tool; chmod 700 tool; echo out; exit 2`;
    const outputs = [
      stored("tree", at("via")),
      stored("tool", at("tool")),
      stored("plain", at("tree"), PLAIN),
      stored("absent", at("absent")),
    ];
    const logs = [{ name: "main-logs", container: "main", s3: { key: "main.log" } }];
    const producer = await kubelet.run(pod(sh(script), { annotations: transferring({ outputs, logs }) }));
    expect(producer.transfers).toEqual({
      tree: "saved",
      tool: "saved",
      plain: "saved",
      absent: "missing",
      "main-logs": "saved",
    });
    expect(["plain/deep/f", "main.log"].map((key) => readFileSync(join(store, key), "utf8"))).toEqual([
      "leaf\n",
      "out\n",
    ]);

    const inputs = [
      raw(at("in/deep/raw"), "inner\n"),
      stored("tree", at("in")),
      stored("tool", at("bin/tool")),
      stored("absent", at("absent"), { optional: true }),
    ];
    const spec = {
      initContainers: [named("blind", `ls ${at("in")} 2>/dev/null; true`), named("reader", `cat ${at("in/deep/f")}`)],
      securityContext: { runAsUser: 1234 },
    };
    const annotations = transferring({ inputs, readers: ["main", "reader"] });
    const reading = `cd ${at(".")}; readlink in/link; cat in/deep/raw; bin/tool; touch in/new && ! test -e absent`;
    const consumer = await kubelet.run(pod(sh(reading), { spec, annotations }));
    expect([consumer.exitCode, kubelet.outputOf(consumer.pod)]).toEqual([0, "leaf\ndeep/f\ninner\nran\n"]);
    expect(readdirSync(join(kubelet.folder, "scratch"))).toEqual(["pipes"]);
  });
}

export function movesArtifactsInVolumes(runtime: string) {
  test("puts an input into its volume, saves a folder with its mounts, and follows no link out", async () => {
    const { kubelet, store } = await openWithStore(runtime);
    const outside = temporaryFolder();
    writeFileSync(join(outside, "file"), "private");
    await kubelet.platform.create(manifestOf("PersistentVolumeClaim", "work"));
    const mounts = [{ source: { persistentVolumeClaim: { claimName: "work" } }, mountPath: "/all/w" }];
    const annotations = transferring({
      inputs: [raw("/all/w/a/in", "in the claim"), raw("/all/single", "mounted")],
      outputs: [
        stored("all", "/all", PLAIN),
        stored("again", "/all/single"),
        stored("top", "/all/w", PLAIN),
        stored("leak", "/all/w/out/file", PLAIN),
      ],
    });
    const step = await kubelet.run(
      mounting(`printf own >/all/own; ln -s ${outside} /all/w/out`, mounts, { annotations, files: ["/all/single"] }),
    );
    expect(step.transfers).toEqual({ all: "saved", again: "saved", top: "saved", leak: "missing" });
    expect(step.outputs.files).toEqual([{ content: "mounted" }]);
    expect(["own", "single", "w/a/in"].map((key) => readFileSync(join(store, "all", key), "utf8"))).toEqual([
      "own",
      "mounted",
      "in the claim",
    ]);
    expect(readdirSync(join(store, "top"), { recursive: true, encoding: "utf8" }).sort()).toEqual([
      "a",
      "a/in",
      "out.wakeless-link",
    ]);
    expect(readFileSync(join(store, "top/out.wakeless-link"), "utf8")).toBe(outside);
    expect(readFileSync(join(kubelet.folder, "claims/work/a/in"), "utf8")).toBe("in the claim");

    const escaping = transferring({ inputs: [raw("/all/w/out/file", "overwritten")] });
    const { pod: refused } = await kubelet.run(mounting("true", mounts, { annotations: escaping }));
    expect(refused.status.initContainerStatuses[0].state.terminated.message).toContain("out of its volume");
    expect(readFileSync(join(outside, "file"), "utf8")).toBe("private");
  });
}
