// How a client learns what came of its request.
import { expect, test } from "vitest";
import { importRun, readWorkflow } from "../../src/backends/kubernetes/record/workflow-object.ts";
import { RunEditor } from "../../src/backends/kubernetes/runs/edit.ts";
import { workflowObject } from "../kubernetes/scripted-api.ts";
import { parameters } from "../support/workflows.ts";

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

test("a run with no record is imported with the parameters that it had before a retry changed them", async () => {
  const ended = {
    ...workflowObject({ phase: "Failed", startedAt: "2030-01-01T00:00:00Z" }),
    spec: { arguments: parameters({ p: "old" }) },
  };
  const client = {
    mergePatch: async (_, { metadata, spec }) => ({ ...ended, metadata: { ...ended.metadata, ...metadata }, spec }),
    get: async () => undefined,
  };
  const patched = await new RunEditor(client, ended, () => {}).retry({ parameters: new Map([["p", "new"]]) });
  const { spec, status } = importRun(readWorkflow(patched));
  expect([status.resolvedSpec.arguments, spec.arguments]).toEqual([parameters({ p: "old" }), parameters({ p: "new" })]);
});
