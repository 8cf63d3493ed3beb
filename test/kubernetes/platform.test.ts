import { describe, expect, test } from "vitest";
import { ClusterPlatform } from "../../src/backends/kubernetes/adapters/cluster-platform.ts";
import { EventRecorder } from "../../src/backends/kubernetes/adapters/event-recorder.ts";
import { failure, listOf, metadataOf, scriptedApi } from "./scripted-api.ts";

const OURS = "wakeless.dev/result";
const run = { name: "run", namespace: "ci", uid: "run-uid" };
const manifest = { apiVersion: "v1", kind: "Pod", metadata: { name: "a" }, spec: {} };
const deleted = { deletionTimestamp: "2030-01-01T00:01:00Z" };

const pod = (metadata = {}, spec = {}) => ({ kind: "Pod", metadata: metadataOf("a", metadata), spec, status: {} });

function platformWith(...script) {
  const { client, calls } = scriptedApi(script);
  return { calls, platform: new ClusterPlatform({ client, run, mutate: async (plain) => plain }) };
}

describe("create", () => {
  const quota = (requested, limited) =>
    `pods "a" is forbidden: exceeded quota: q, requested: ${requested}, used: x=1, limited: ${limited}`;

  test.each([
    ["quota", 403, quota("pods=1", "pods=1")],
    ["quota", 403, quota("limits.memory=1Gi,requests.cpu=1100m", "limits.memory=1074M,requests.cpu=1.1")],
    ["denied", 403, quota("limits.memory=1Gi,requests.cpu=1", "limits.memory=1G,requests.cpu=2")],
    ["denied", 403, quota("requests.cpu=2", "requests.cpu=1500m")],
    ["denied", 403, "unable to create new content in namespace ci because it is being terminated"],
    ["denied", 403, 'error looking up service account ci/builder: serviceaccount "builder" not found'],
    ["transient", 403, 'error looking up service account ci/default: serviceaccount "default" not found'],
    ["transient", 403, "status unknown for quota: q, resources: pods"],
    ["denied", 400, 'admission webhook "policy.test" denied the request'],
    ["denied", 422, "spec.containers[0].name: Invalid value"],
    ["transient", 409, 'Operation cannot be fulfilled on resourcequotas "q"'],
    ["transient", 401, "Unauthorized"],
    ["transient", 429, "Too many requests"],
    ["transient", 500, "failed calling webhook"],
    ["too-large", 413, "Request entity too large"],
  ])("is refused as %s on %i %s", async (kind, code, message) => {
    const { platform } = platformWith(failure(code, "Some", message));
    await expect(platform.create(manifest)).rejects.toMatchObject({ name: "PortError", kind, message });
  });

  test("resolves to the object that already has the name, or asks for a retry if that has gone", async () => {
    const exists = failure(409, "AlreadyExists");
    const { platform } = platformWith(exists, pod(), exists, failure(404, "NotFound"));
    expect(await platform.create(manifest)).toEqual(pod());
    await expect(platform.create(manifest)).rejects.toMatchObject({ kind: "transient" });
  });
});

describe("release and ungate", () => {
  const held = pod({ finalizers: ["other.test/first", "other.test/hold", OURS], labels: {} });

  test("take out only our entries, under every name, each after a test, in one write", async () => {
    const { platform, calls } = platformWith(pod(), pod());
    await platform.release(held);
    await platform.ungate(
      pod(
        { managedFields: [{ manager: "queue" }, { manager: "wakeless" }] },
        { schedulingGates: [{ name: "other.test/gate" }, { name: "wakeless.dev/recorded" }] },
      ),
    );
    expect(calls.map((call) => call.body)).toEqual([
      [
        { op: "test", path: "/metadata/uid", value: "a-uid" },
        { op: "test", path: "/metadata/finalizers/2", value: OURS },
        { op: "remove", path: "/metadata/finalizers/2" },
        { op: "add", path: "/metadata/labels/workflows.argoproj.io~1completed", value: "true" },
      ],
      [
        { op: "test", path: "/metadata/uid", value: "a-uid" },
        { op: "test", path: "/spec/schedulingGates/1", value: { name: "wakeless.dev/recorded" } },
        { op: "remove", path: "/spec/schedulingGates/1" },
        { op: "test", path: "/metadata/managedFields/1/manager", value: "wakeless" },
        { op: "remove", path: "/metadata/managedFields/1" },
      ],
    ]);
  });

  test("tell a failed test from a denial, and a reused name from both", async () => {
    const invalid = failure(422, "Invalid", "no");
    const shifted = pod({ finalizers: [OURS], resourceVersion: "6" });
    const merelyNewer = pod({ ...held.metadata, resourceVersion: "7" });
    const { platform } = platformWith(invalid, shifted, invalid, merelyNewer, invalid, pod({ uid: "another" }));
    expect(await platform.release(held)).toEqual(shifted);
    await expect(platform.release(held)).rejects.toMatchObject({ kind: "denied", message: "no" });
    expect(await platform.release(held)).toBeUndefined();
  });

  test("a released pod is gone only if nothing else holds it", async () => {
    const stopping = pod({ ...deleted, deletionGracePeriodSeconds: 30 });
    const { platform } = platformWith(stopping, pod({ ...deleted, deletionGracePeriodSeconds: 0 }));
    expect(await platform.release(held)).toEqual(stopping);
    expect(await platform.release(held)).toBeUndefined();
  });
});

describe("delete", () => {
  const held = pod({ ...deleted, finalizers: ["other.test/hold"], deletionGracePeriodSeconds: 0 });

  test.each([
    ["a finalizer holds it", [held], held],
    ["the answer is a Status", [{ kind: "Status", status: "Success" }], undefined],
    ["it went at once", [pod({ ...deleted, deletionGracePeriodSeconds: 0 })], undefined],
    ["the answer has no version", [pod({ resourceVersion: undefined }), failure(404, "NotFound")], undefined],
    ["it was gone already", [failure(404, "NotFound")], undefined],
    ["its name was reused", [failure(409, "Conflict"), pod({ uid: "another" })], undefined],
    ["it has changed", [failure(409, "Conflict"), pod({ resourceVersion: "6" })], pod({ resourceVersion: "6" })],
  ])("when %s", async (_, script, expected) => {
    const { platform, calls } = platformWith(...script);
    expect(await platform.delete(pod(), { ifUnchanged: true })).toEqual(expected);
    expect(calls[0].body).toMatchObject({
      propagationPolicy: "Background",
      preconditions: { uid: "a-uid", resourceVersion: "5" },
    });
  });
});

test("stop does nothing to a pod that has changed", async () => {
  const { platform, calls } = platformWith(failure(409, "Conflict"), pod({ resourceVersion: "6" }));
  expect(await platform.stop(pod(), { message: "deadline" })).toEqual(pod({ resourceVersion: "6" }));
  expect(calls.map(({ body }) => body?.metadata.resourceVersion)).toEqual(["5", undefined]);
});

test("a claim keeps its protection while anyone's live pod names it", async () => {
  const metadata = metadataOf("data", { ...deleted, finalizers: ["kubernetes.io/pvc-protection"] });
  const claim = { kind: "PersistentVolumeClaim", metadata };
  const using = (claimName) => listOf([pod({}, { volumes: [{ persistentVolumeClaim: { claimName } }] })]);
  const { platform, calls } = platformWith(using("data"), using("other"), {
    metadata: { ...metadata, finalizers: [] },
  });
  await expect(platform.unprotect(claim)).rejects.toThrow("still used by pod a");
  expect(await platform.unprotect(claim)).toBeUndefined();
  expect(calls.map(({ method }) => method)).toEqual(["GET", "GET", "PATCH"]);
  expect(calls[0].query).not.toHaveProperty("labelSelector");
});

test("events beyond the queue's bound are dropped, and later ones are sent again", async () => {
  const { client, clock, calls, settle } = scriptedApi(Array.from({ length: 2000 }, () => ({})));
  const events = new EventRecorder(client, clock, console);
  const publish = (message) => events.record(run, { type: "Normal", reason: "Test", message });
  for (let n = 0; n < 1500; n++) publish("burst");
  await settle();
  publish("later");
  expect(calls).toHaveLength(1001);
  expect(calls.at(-1).body).toMatchObject({ message: "later", involvedObject: { kind: "Workflow", ...run } });
});
