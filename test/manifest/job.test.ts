import { expect, it } from "vitest";
import { checkDocument } from "../../src/model/manifest/check.ts";
import { describeProblem } from "../../src/model/manifest/problem.ts";
import { container, indexed, job, onExit, policy, succeedsWith } from "../support/jobs.ts";

const withContainer = (fields: object) => job({}, { containers: [container("worker", "true", fields)] });

it.each([
  [job({ completions: -1 }), "spec.completions: must be at least 0"],
  [job({ backoffLimit: 2 ** 31 }), "spec.backoffLimit: must be at most"],
  [job({ backofLimit: 1 }), 'did you mean "backoffLimit"?'],
  [job({ completionMode: "Indexed", parallelism: 2 }), "spec.completions: is required when"],
  [job({ backoffLimitPerIndex: 1 }), "spec.backoffLimitPerIndex: requires indexed completion mode"],
  [job({ ...indexed(2), maxFailedIndexes: 1 }), "spec.backoffLimitPerIndex: is required when"],
  [job({ ...indexed(2), backoffLimitPerIndex: 1, maxFailedIndexes: 3 }), "less than or equal to completions"],
  [job(indexed(100), {}, "x".repeat(61)), "metadata.name: an Indexed Job gives its pods host names"],
  [job({ ...policy(), podReplacementPolicy: "TerminatingOrFailed" }), 'spec.podReplacementPolicy: must be "Failed"'],
  [job(policy(onExit("Count", "In", [1], "main"))), "names in the pod template: worker"],
  [job(policy(), { restartPolicy: "OnFailure" }), 'only "Never" is supported when podFailurePolicy'],
  [job({}, { restartPolicy: undefined }), 'spec.template.spec.restartPolicy: must be "Never"'],
  [job(succeedsWith({ succeededCount: 1 })), "spec.successPolicy: requires indexed completion mode"],
  [job({ ...indexed(3), ...succeedsWith({}) }), "at least one of succeededCount or succeededIndexes"],
  [job({ ...indexed(3), ...succeedsWith({ succeededIndexes: "1,0" }) }), "in increasing order"],
  [job({ ...indexed(3), ...succeedsWith({ succeededIndexes: "1-3" }) }), "less than completions"],
  [job({ ...indexed(3), ...succeedsWith({ succeededCount: 4 }) }), "less than or equal to completions"],
  [job({ ...indexed(3), ...succeedsWith({ succeededIndexes: "0", succeededCount: 2 }) }), "number of succeededIndexes"],
  [job({ ttlSecondsAfterFinished: -1 }), "spec.ttlSecondsAfterFinished: must be at least 0"],
  [job({}, { containers: [] }), "at least one container"],
  [job({}, { initContainers: [container("worker")] }), "initContainers[0].name: 'worker' is not unique"],
  [withContainer({ image: undefined }), "containers[0].image: is required"],
  [withContainer({ volumeMounts: [{ name: "data", mountPath: "/data" }] }), 'Not found: "data"'],
  [withContainer({ resources: { limits: { memory: "lots" } } }), "is not a quantity"],
])("finds mistake %# in a Job", (object, message) => {
  expect(checkDocument(object).map(describeProblem)).toEqual([expect.stringContaining(message)]);
});

it.each([
  [job({ managedBy: "example.com/queue" }), "managedBy"],
  [job({ manualSelector: true }), "manualSelector"],
  [job({ selector: { matchLabels: { app: "x" } } }), "selector"],
  [job({ parallelism: 0 }), "parallelism"],
  [job({ completions: 100_001 }), "completions"],
  [job({}, { schedulingGates: [{ name: "wait" }] }), "schedulingGates"],
  [withContainer({ name: "wakeless-worker" }), "name"],
  [
    { ...job(), metadata: { name: "x", annotations: { "wakeless.dev/disruptionLimit": "1" } } },
    "wakeless.dev/disruptionLimit",
  ],
])("refuses feature %# by name", (object, field) => {
  expect(checkDocument(object).map(({ path, unsupported }) => [path.at(-1), unsupported])).toEqual([[field, true]]);
});

it("reads a Job back as the API server gives it", () => {
  const labels = { "batch.kubernetes.io/controller-uid": "1" };
  const template = { ...job().spec.template, metadata: { labels, creationTimestamp: null } };
  const stored = job({ template, selector: { matchLabels: labels }, manualSelector: false, suspend: false });
  expect(checkDocument({ ...stored, status: { succeeded: 1 } })).toEqual([]);
});
