import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { collectOutputs } from "../../../src/backends/kubernetes/pods/collect.ts";
import { ApiError } from "../../../src/kube/api-error.ts";
import { observed, plainPod } from "./pods.ts";

function frame(name: string, state: string, content = "") {
  const text = `wakeless1 ${name} ${state} ${Buffer.from(content).toString("base64")}`;
  return `${text} ${createHash("sha256").update(text).digest("hex").slice(0, 16)}\n`;
}

const report =
  frame("end", "yes") + frame("message", "ok", "bye") + frame("result", "ok", "out") + frame("file0", "ok", "x");
const outputs = { result: { content: "out" }, files: [{ content: "x" }] };
const wrapped = { terminated: true, message: "bye" };
const cutShort = report.slice(0, -5);

const running = { running: {} };
const ended = (message?: string) => ({ terminated: { exitCode: 0, message } });
const podWith = (main: object, collector: object, phase = "Running") =>
  observed(plainPod({}, { result: true, files: ["/a"] }), phase, { main, "wakeless-collect": collector });
const noLog = () => Promise.reject(new Error("read the log"));
const lost = (text: string) => ({ lost: expect.stringContaining(text) });

describe("collectOutputs", () => {
  test("answers from the termination message, without waiting for the collector", async () => {
    expect(await collectOutputs(podWith(ended(report), running), noLog)).toEqual({ outputs, wrapped });
  });

  test("turns to the collector wherever the message was cut", async () => {
    for (let length = frame("end", "yes").length; length < report.length - 1; length++) {
      const main = ended(report.slice(0, length));
      expect(await collectOutputs(podWith(main, running), noLog)).toBeUndefined();
      expect(await collectOutputs(podWith(main, ended()), async () => report)).toEqual({ outputs, wrapped });
    }
  });

  test("never accepts a report in which a character was changed", async () => {
    const pod = podWith(ended(frame("end", "yes")), ended());
    for (let at = frame("end", "yes").length; at < report.length; at++) {
      const damaged = report.slice(0, at) + (report[at] === "A" ? "B" : "A") + report.slice(at + 1);
      expect((await collectOutputs(pod, async () => damaged))?.outputs).toEqual(lost("incomplete or damaged"));
    }
  });

  test.each([undefined, "the step's own words"])(
    "waits for nothing if the wrapper left the message %j",
    async (message) => {
      expect(await collectOutputs(podWith(ended(message), running), noLog)).toEqual({
        outputs: lost("before its outputs were saved"),
      });
    },
  );

  test("waits for nothing in a pod that has ended, whatever its containers show", async () => {
    expect((await collectOutputs(podWith(running, running, "Failed"), noLog))?.outputs).toHaveProperty("lost");
    const excuse = "unable to retrieve container logs for containerd://0123";
    expect(await collectOutputs(podWith(ended(cutShort), running, "Failed"), async () => excuse)).toEqual({
      outputs: lost(excuse),
      wrapped,
    });
  });

  test.each([400, 403, 404])("gives up on a log that answers %i", async (status) => {
    const refuse = () => Promise.reject(new ApiError("refused", { status }));
    expect(await collectOutputs(podWith(ended(cutShort), ended()), refuse)).toEqual({
      outputs: lost("refused"),
      wrapped,
    });
  });

  test.each([429, 500, undefined])("leaves a log that answers %s to be tried again", async (status) => {
    const error = new ApiError("later", { status });
    await expect(collectOutputs(podWith(ended(cutShort), ended()), () => Promise.reject(error))).rejects.toBe(error);
  });
});
