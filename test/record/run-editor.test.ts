// How a client learns what came of its request.
import { expect, test } from "vitest";
import { RunEditor } from "../../src/backends/kubernetes/runs/edit.ts";
import { workflowObject } from "../kubernetes/scripted-api.ts";

const run = workflowObject({ phase: "Failed" });

/** `fates` say in turn what becomes of each request that is sent: an answer, or none if the Workflow is replaced. */
function retry(...fates) {
  const ids: string[] = [];
  const client = {
    async mergePatch(_, { metadata }) {
      ids.push(...Object.keys(metadata.annotations).map((key) => key.split("/")[1]));
      return run;
    },
    async get() {
      const answer = fates[ids.length - 1];
      const stamp = { uid: run.metadata.uid, generation: 2, answers: { [ids[0]]: answer } };
      return answer ? workflowObject({}, { annotations: { "wakeless.dev/projection": JSON.stringify(stamp) } }) : run;
    },
  };
  return { ids, done: new RunEditor(client, run, () => expect.unreachable()).retry({}) };
}

test("a request that is taken off the Workflow unanswered is sent again, under the same ID", async () => {
  const { ids, done } = retry(undefined, {});
  await done;
  expect(ids).toEqual([ids[0], ids[0]]);
});

test("a refusal reaches the sender", async () => {
  await expect(retry({ refusal: "it has not ended" }).done).rejects.toThrow("it has not ended");
});
