import { expect, test } from "vitest";
import { linksOf } from "../../src/views/links.ts";

const url =
  "https://logs.test/${metadata.name}?from=${status.startedAtEpoch}&by=${workflow.metadata.annotations.a.io/by}${none}";
const run = {
  metadata: { name: "run", annotations: { "a.io/by": "x&y=#" } },
  status: {
    startedAt: "1970-01-01T00:00:01Z",
    links: ["workflow", "pod-logs", "sensor-logs"].map((scope) => ({ name: scope, scope, url })),
  },
};

test("a run and a pod each get their own links, in which values stay text", () => {
  const node = { id: "run", name: "run", type: "Pod", startedAt: "1970-01-01T00:00:02Z" };
  expect([...linksOf(run), ...linksOf(run, node)]).toEqual([
    { name: "workflow", value: "https://logs.test/run?from=1000&by=x%26y%3D%23" },
    { name: "pod-logs", value: "https://logs.test/run?from=2000&by=x%26y%3D%23" },
  ]);
});
