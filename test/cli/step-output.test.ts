import { Writable } from "node:stream";
import { afterEach, describe, expect, it, vi } from "vitest";
import { StepOutput } from "../../src/cli/progress/step-output.ts";
import { Terminal } from "../../src/cli/terminal/terminal.ts";
import { stepLabel } from "../../src/views/steps/label.ts";

function screen({ isTTY = false, isRead = true } = {}) {
  let text = "";
  const write = (chunk, _, done) => {
    text += chunk;
    if (isRead) done();
  };
  const stream = Object.assign(new Writable({ write }), { isTTY });
  return { terminal: new Terminal(stream), text: () => text };
}

function shown(chunks, options?) {
  const { terminal, text } = screen(options);
  const output = new StepOutput(terminal, terminal);
  for (const chunk of chunks) output.write("key", "a", "stdout", Buffer.from(chunk));
  return { beforeEnd: text(), all: (output.endAll(), text()) };
}

afterEach(() => vi.unstubAllEnvs());

describe("a step's output", () => {
  it("is the same however it is cut into chunks", () => {
    const bytes = Buffer.from("naïve 🚀\r\n\n10%\r100%\nend");
    const expected = "a | naïve 🚀\na | \na | 10%\na | 100%\na | end\n";
    expect(shown([bytes]).all).toBe(expected);
    expect(shown([...bytes].map((byte) => [byte])).all).toBe(expected);
  });

  it("cannot drive the terminal", () => {
    const { all } = shown(["\x1b[31mred\x1b[0m\x1b[2J \x1b]0;title\x07 \x9b2J \b\u202e\tend\n"]);
    expect(all).toBe("a | red \\x1b]0;title\\x07 \\x9b2J \\x08\\u202e\tend\n");
  });

  it("is not held back for ever by a line that never ends", () => {
    expect(shown(Array(100).fill("x".repeat(10_000))).beforeEnd.length).toBeGreaterThan(900_000);
  });

  it("has colour only on a terminal, and never with NO_COLOR", () => {
    vi.stubEnv("TERM", "xterm");
    vi.stubEnv("NO_COLOR", "");
    expect(shown(["hi\n"], { isTTY: true }).all).toContain("\x1b[36m");
    vi.stubEnv("NO_COLOR", "1");
    expect(shown(["hi\n"], { isTTY: true }).all).toBe("a | hi\n");
  });

  it("is left out, with a warning, while its reader is far behind", () => {
    const [stuck, errors] = [screen({ isRead: false }), screen()];
    const output = new StepOutput(stuck.terminal, errors.terminal);
    const line = Buffer.from(`${"x".repeat(1024 * 1024)}\n`);
    for (let count = 0; count < 40; count++) output.write("key", "a", "stdout", line);
    output.end("key");
    expect(stuck.terminal.backlogBytes).toBeLessThan(33 * 1024 * 1024);
    expect(errors.text()).toContain("left out 8 lines of a");
  });
});

it.each([
  ["w-1", "main"],
  ["w-1(2)", "main(2)"],
  ["w-1.onExit", "onExit"],
  ["w-1[1].test[0].unit(2:[1])(0)", "test.unit(2:[1])(0)"],
  ["w-1.each(0:image:debian,tag:bookworm)", "each(0:image:debian,tag:bo…)"],
  [`w-1${"[0].again".repeat(20)}`, `…${"again.".repeat(7)}again`],
])("the node %s is shown as %s", (nodeName, label) => {
  expect(stepLabel(nodeName, "w-1", "main")).toBe(label);
});
