import { expect, test } from "vitest";
import { Allowance } from "../../src/expression/limits.ts";
import { RunLimitError } from "../../src/model/errors.ts";
import { OVERSIZED } from "../support/oversized.ts";
import { nodesOf } from "../support/workflows.ts";
import { Stage } from "./stage.ts";

function messagesOf(manifest) {
  try {
    const { run } = new Stage(manifest).finish(false);
    return nodesOf(run)
      .map(({ message }) => message)
      .join("\n");
  } catch (error) {
    if (error instanceof RunLimitError) return error.message;
    throw error;
  }
}

test.each(Object.entries(OVERSIZED))("there is a limit to %s", (_, [manifest, message]) => {
  expect(messagesOf(manifest)).toMatch(message);
});

test("work that is spread over many turns is limited too, until the run has had to wait", () => {
  const allowance = new Allowance();
  const work = (turns) => {
    for (let turn = 0; turn < turns; turn++) {
      allowance.spend(10_000_000);
      allowance.endSlice();
    }
  };
  work(100);
  allowance.endBurst();
  work(100);
  expect(() => work(1)).toThrow("more than 1000000000 steps");
});
