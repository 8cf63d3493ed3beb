// What the simulation assumes of Kubernetes. The same tests run against the simulated cluster and a real one.
import { expect, it } from "vitest";
import type { ApiRequest, Transport } from "../../src/kube/transport.ts";
import type { ApiObject, Pod } from "../../tools/simulation/cluster/objects.ts";
import { pathOf } from "../../tools/testcluster/direct-api.ts";
import { claim, shell, SHELL_IMAGE, workflow } from "../support/workflows.ts";

const HOLD = "example.com/hold";
const POLL_MS = 200;
const MAX_POLLS = 600;
/** A shell hears of a signal only between commands, or while it waits. */
const SLEEP = "trap 'exit 0' TERM; sleep 600 & wait";

export interface ContractTarget {
  readonly transport: Transport;
  /** Makes a namespace in which pods can be created, and returns its name. */
  createNamespace(): Promise<string>;
  pause(durationMs: number): Promise<void>;
}

class Session {
  constructor(
    readonly target: ContractTarget,
    readonly namespace: string,
  ) {}

  async send(method: ApiRequest["method"], path: string, body?: unknown) {
    const patchType = Array.isArray(body) ? "json-patch+json" : "merge-patch+json";
    const contentType = `application/${method === "PATCH" ? patchType : "json"}`;
    const request = { method, path, contentType, body: JSON.stringify(body), signal: new AbortController().signal };
    const { status, warnings, body: text } = await this.target.transport.request(request);
    return { status, warnings, body: JSON.parse(text) };
  }

  path(resource: string, name?: string) {
    return pathOf(this.namespace, resource, name);
  }

  /** Returns the object's path and its first state. */
  async create(resource: string, object: object) {
    const { status, body } = await this.send("POST", this.path(resource), object);
    expect(status, body.message).toBe(201);
    return [this.path(resource, body.metadata.name), body] as const;
  }

  async get(path: string) {
    const { status, body } = await this.send("GET", path);
    return status === 404 ? undefined : body;
  }

  async until(path: string, holds: (object: Pod) => unknown) {
    let object;
    for (let polls = 0; polls < MAX_POLLS; polls++) {
      object = await this.get(path);
      if (holds(object)) return object;
      await this.target.pause(POLL_MS);
    }
    throw new Error(`Gave up on ${String(holds)} for ${JSON.stringify(object)}`);
  }

  untilGone(path: string) {
    return this.until(path, (object) => object === undefined);
  }

  untilPhase(path: string, ...phases: string[]) {
    return this.until(path, (object) => phases.includes(object.status.phase));
  }

  async watch(resource: string, query: string) {
    const events: { type: string; object: ApiObject }[] = [];
    const path = `${this.path(resource)}?watch=true&timeoutSeconds=1&${query}`;
    const request = { method: "GET", path, signal: new AbortController().signal } as const;
    await this.target.transport.stream(request, (line) => line && events.push(JSON.parse(line)));
    return events;
  }
}

function pod(name: string, script: string, metadata = {}, spec = {}, container = {}) {
  const containers = [{ name: "main", image: SHELL_IMAGE, command: ["sh", "-c", script], ...container }];
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, ...metadata },
    spec: { restartPolicy: "Never", containers, ...spec },
  };
}

function gatedPod(name: string, metadata = {}) {
  return pod(name, "exit 0", metadata, { schedulingGates: [{ name: "example.com/gate" }] });
}

function run(name: string, metadata = {}) {
  const labels = { "workflows.argoproj.io/controller-instanceid": "nobody" };
  return workflow([shell("main", "exit 0")], {}, { name, labels, ...metadata });
}

function ownedBy({ apiVersion, kind, metadata: { name, uid } }: ApiObject) {
  return { ownerReferences: [{ apiVersion, kind, name, uid, blockOwnerDeletion: true }] };
}

function record(name: string, metadata = {}) {
  return {
    apiVersion: "wakeless.dev/v1alpha1",
    kind: "RunRecord",
    metadata: { name, ...metadata },
    format: 2,
    tail: "",
  };
}

function page(name: string, metadata = {}) {
  return { apiVersion: "wakeless.dev/v1alpha1", kind: "RunRecordPage", metadata: { name, ...metadata }, data: "AAAA" };
}

const RELEASE = { metadata: { finalizers: null } };

const CONTRACT: Record<string, (api: Session) => Promise<void>> = {
  async "a finalizer holds a deleted object, none can be added then, and removing the last one removes it"(api) {
    const [path] = await api.create("workflows", run("held", { finalizers: [HOLD] }));
    const { body: deleted } = await api.send("DELETE", path);
    expect(deleted.metadata).toMatchObject({ deletionTimestamp: expect.any(String), deletionGracePeriodSeconds: 0 });
    const added = await api.send("PATCH", path, { metadata: { finalizers: [HOLD, "example.com/late"] } });
    expect(added.status).toBe(422);

    const released = await api.send("PUT", path, { ...deleted, metadata: { ...deleted.metadata, finalizers: [] } });
    expect(released.status).toBe(200);
    expect(released.body.metadata.resourceVersion).toBe(deleted.metadata.resourceVersion);
    expect((await api.send("GET", path)).body).toMatchObject({ kind: "Status", reason: "NotFound", code: 404 });
  },

  async "a finalizer with no domain draws a warning on a workflow, and is refused on a pod"(api) {
    const metadata = { finalizers: ["plain"] };
    const { status, warnings } = await api.send("POST", api.path("workflows"), run("plain", metadata));
    expect([status, warnings]).toEqual([201, [expect.stringContaining("prefer a domain-qualified finalizer name")]]);
    expect((await api.send("POST", api.path("pods"), gatedPod("plain", metadata))).status).toBe(422);
  },

  async "a stale version, another UID and a name in use are conflicts"(api) {
    const [path, first] = await api.create("workflows", run("versioned"));
    const { uid, resourceVersion } = first.metadata;
    const unchanged = await api.send("PUT", path, first);
    expect(unchanged.body.metadata.resourceVersion).toBe(resourceVersion);
    const { body: second } = await api.send("PATCH", path, { metadata: { annotations: { edited: "yes" } } });
    expect(Number(second.metadata.resourceVersion)).toBeGreaterThan(Number(resourceVersion));

    const refusals = [
      await api.send("PUT", path, first),
      await api.send("PUT", path, { ...second, metadata: { ...second.metadata, uid: "another" } }),
      await api.send("PATCH", path, { metadata: { resourceVersion, annotations: { edited: "again" } } }),
      await api.send("DELETE", path, { preconditions: { uid: "another" } }),
      await api.send("DELETE", path, { preconditions: { uid, resourceVersion } }),
      await api.send("POST", api.path("workflows"), run("versioned")),
    ];
    expect(refusals.map(({ status, body }) => `${status} ${body.reason}`)).toEqual([
      ...Array(5).fill("409 Conflict"),
      "409 AlreadyExists",
    ]);
    expect((await api.send("DELETE", path, { preconditions: { uid } })).body).toMatchObject({ status: "Success" });
  },

  async "a custom object's generation grows with a change outside its metadata, and when its deletion begins"(api) {
    const [path, created] = await api.create("workflows", run("counted", { finalizers: [HOLD], generation: 7 }));
    const generations = [created.metadata.generation];
    for (const [method, body] of [
      ["PATCH", { metadata: { annotations: { edited: "yes" }, generation: 7 } }],
      ["PATCH", { status: { phase: "Running" } }],
      ["PATCH", { status: { phase: "Running" } }],
      ["PATCH", { spec: { suspend: true } }],
      ["PATCH", { status: null }],
      ["DELETE"],
      ["DELETE"],
    ] as const) {
      generations.push((await api.send(method, path, body)).body.metadata.generation);
    }
    expect(generations).toEqual([1, 1, 2, 2, 3, 4, 5, 5]);
    await api.send("PATCH", path, RELEASE);
  },

  async "a record is created once, and replaced only by a writer who names its version"(api) {
    const [path, first] = await api.create("runrecords", record("head", { labels: { chosen: "yes" } }));
    await api.create("runrecords", record("other"));
    const { body: second } = await api.send("PUT", path, { ...first, tail: "AAAA" });
    const refusals = [
      await api.send("PUT", path, { ...first, tail: "BBBB" }),
      await api.send("PUT", path, record("head")),
      await api.send("POST", api.path("runrecords"), record("head")),
    ];
    expect(refusals.map(({ body }) => body.reason)).toEqual(["Conflict", "Invalid", "AlreadyExists"]);
    for (const query of ["labelSelector=chosen%3Dyes", "fieldSelector=metadata.name%3Dhead"]) {
      expect((await api.get(`${api.path("runrecords")}?${query}`)).items).toEqual([second]);
      const events = await api.watch("runrecords", `${query}&resourceVersion=${first.metadata.resourceVersion}`);
      expect(events).toEqual([{ type: "MODIFIED", object: second }]);
    }
    await api.send("DELETE", path);
    expect((await api.send("PUT", path, second)).status).toBeOneOf([404, 409]);
  },

  async "a record and its page go with their owner, and the record can be written while a finalizer holds it"(api) {
    const [ownerPath, owner] = await api.create("workflows", run("owner"));
    const [headPath] = await api.create("runrecords", record("head", { ...ownedBy(owner), finalizers: [HOLD] }));
    const [pagePath] = await api.create("runrecordpages", page("page", ownedBy(owner)));
    await api.send("DELETE", ownerPath, { propagationPolicy: "Foreground" });
    await api.untilGone(pagePath);
    const held = await api.until(headPath, ({ metadata }) => metadata.deletionTimestamp);
    expect((await api.send("PUT", headPath, { ...held, tail: "AAAA" })).body.tail).toBe("AAAA");
    await api.send("PATCH", headPath, RELEASE);
    await api.untilGone(ownerPath);
  },

  async "a JSON patch whose test fails changes nothing, and a merge patch replaces a list whole"(api) {
    const [path] = await api.create("pods", gatedPod("patched", { finalizers: [HOLD, "example.com/b"] }));
    const removal = (value: string) => [
      { op: "add", path: "/metadata/labels", value: { released: "yes" } },
      { op: "test", path: "/metadata/finalizers/1", value },
      { op: "remove", path: "/metadata/finalizers/1" },
    ];
    expect((await api.send("PATCH", path, removal(HOLD))).status).toBe(422);
    expect((await api.get(path)).metadata.labels).toBeUndefined();
    expect((await api.send("PATCH", path, removal("example.com/b"))).body.metadata.finalizers).toEqual([HOLD]);
    expect((await api.send("PATCH", path, removal("example.com/b"))).status).toBe(422);

    const merged = await api.send("PATCH", path, {
      metadata: { finalizers: ["example.com/c"], labels: { more: "yes" } },
    });
    expect(merged.body.metadata).toMatchObject({
      finalizers: ["example.com/c"],
      labels: { released: "yes", more: "yes" },
    });
  },

  async "a paged list is one snapshot, and a watch resumes from it"(api) {
    const labels = { chosen: "yes" };
    for (const name of ["a", "b"]) await api.create("pods", gatedPod(name, { labels }));
    await api.create("pods", gatedPod("c"));
    const query = "labelSelector=chosen%3Dyes,!absent&fieldSelector=status.phase!%3DFailed";
    const first = await api.get(`${api.path("pods")}?${query}&limit=1`);
    await api.send("DELETE", api.path("pods", "b"));
    await api.send("PATCH", api.path("pods", "c"), { metadata: { labels } });
    await api.send("PATCH", api.path("pods", "a"), { metadata: { labels: { chosen: null } } });

    const second = await api.get(`${api.path("pods")}?${query}&limit=1&continue=${first.metadata.continue}`);
    expect([...first.items, ...second.items].map(({ kind, metadata }) => [kind, metadata.name])).toEqual([
      [undefined, "a"],
      [undefined, "b"],
    ]);
    const events = await api.watch("pods", `${query}&resourceVersion=${first.metadata.resourceVersion}`);
    const arrivalsAndDepartures = events.filter(({ type }) => type !== "MODIFIED");
    expect(arrivalsAndDepartures.map(({ type, object }) => `${type} ${object.metadata.name}`)).toEqual([
      "DELETED b",
      "ADDED c",
      "DELETED a",
    ]);
  },

  async "Background deletion touches no dependent while a finalizer holds the owner"(api) {
    const [heldPath, held] = await api.create("workflows", run("held", { finalizers: [HOLD] }));
    const [freePath, free] = await api.create("workflows", run("free"));
    const [ofHeld] = await api.create("pods", gatedPod("of-held", ownedBy(held)));
    const [ofFree] = await api.create("pods", gatedPod("of-free", ownedBy(free)));
    for (const path of [heldPath, freePath]) await api.send("DELETE", path, { propagationPolicy: "Background" });
    await api.untilGone(ofFree);
    expect((await api.get(ofHeld)).metadata.deletionTimestamp).toBeUndefined();

    await api.send("PATCH", heldPath, RELEASE);
    await api.untilGone(ofHeld);
    const [latecomer] = await api.create("pods", gatedPod("latecomer", ownedBy(held)));
    await api.untilGone(latecomer);
  },

  async "Foreground deletion keeps the owner until its dependents have gone"(api) {
    const [path, owner] = await api.create("workflows", run("owner"));
    const [dependent] = await api.create("pods", gatedPod("dependent", { ...ownedBy(owner), finalizers: [HOLD] }));
    await api.send("DELETE", path, { propagationPolicy: "Foreground" });
    await api.until(dependent, ({ metadata }) => metadata.deletionTimestamp);
    expect((await api.get(path)).metadata.finalizers).toEqual(["foregroundDeletion"]);
    await api.send("PATCH", dependent, RELEASE);
    await api.untilGone(path);
  },

  async "Orphan deletion strips the owner references, even while a finalizer holds the owner"(api) {
    const [path, owner] = await api.create("workflows", run("owner", { finalizers: [HOLD] }));
    const [dependent] = await api.create("pods", gatedPod("dependent", ownedBy(owner)));
    // The garbage collector orphans only the pods that it has heard of, and it hears of them in order.
    const absent = { ...owner, metadata: { name: "absent", uid: "00000000-0000-4000-8000-000000000000" } };
    await api.untilGone((await api.create("pods", gatedPod("later", ownedBy(absent))))[0]);
    const { body } = await api.send("DELETE", path, { propagationPolicy: "Orphan" });
    expect(body.metadata.finalizers).toEqual([HOLD, "orphan"]);
    await api.until(path, ({ metadata }) => !metadata.finalizers?.includes("orphan"));
    const { metadata } = await api.get(dependent);
    expect([metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([undefined, undefined]);
  },

  async "a gated pod is not scheduled, and a gate can be lifted but not added"(api) {
    const [path] = await api.create("pods", gatedPod("gated"));
    const [bystander] = await api.create("pods", pod("bystander", "exit 3"));
    const failed = await api.untilPhase(bystander, "Failed");
    expect(failed.status.containerStatuses[0].state.terminated).toMatchObject({ exitCode: 3, reason: "Error" });
    const { spec, status } = await api.get(path);
    expect(spec.nodeName).toBeUndefined();
    expect(status.conditions).toMatchObject([{ type: "PodScheduled", status: "False", reason: "SchedulingGated" }]);

    const more = { op: "add", path: "/spec/schedulingGates/-", value: { name: "example.com/more" } };
    expect((await api.send("PATCH", path, [more])).status).toBe(422);
    await api.send("PATCH", path, [{ op: "remove", path: "/spec/schedulingGates/0" }]);
    await api.untilPhase(path, "Succeeded");
  },

  async "a finalizer keeps a deleted pod's record but not its process, and the time of the request is lost"(api) {
    const [path] = await api.create("pods", pod("deleted", SLEEP, { finalizers: [HOLD] }));
    await api.untilPhase(path, "Running");
    const { body: asked } = await api.send("DELETE", path);
    expect(asked.metadata.deletionGracePeriodSeconds).toBe(30);

    const { metadata, status } = await api.until(path, (object) => object.metadata.deletionGracePeriodSeconds === 0);
    expect(status.phase).toBe("Succeeded");
    const { finishedAt } = status.containerStatuses[0].state.terminated;
    expect(Date.parse(metadata.deletionTimestamp)).toBeGreaterThanOrEqual(Date.parse(finishedAt));
    await api.send("PATCH", path, RELEASE);
    expect(await api.get(path)).toBeUndefined();
  },

  async "a pod whose image cannot be pulled waits, and fails when it is deleted"(api) {
    const [path] = await api.create("pods", pod("stuck", "exit 0", { finalizers: [HOLD] }, {}, { image: "missing:1" }));
    const stuck = await api.until(path, ({ status }) =>
      status.containerStatuses?.[0]?.state.waiting?.reason.includes("Pull"),
    );
    expect(stuck.status.phase).toBe("Pending");
    await api.send("DELETE", path);
    const { status } = await api.untilPhase(path, "Failed", "Succeeded");
    expect(status).toMatchObject({
      phase: "Failed",
      containerStatuses: [{ state: { terminated: { exitCode: 137, reason: "ContainerStatusUnknown" } } }],
    });
  },

  async "a deadline can be set on a running pod and not raised, and fails it even if it exits with 0"(api) {
    const [path] = await api.create("pods", pod("stopped", SLEEP));
    await api.untilPhase(path, "Running");
    expect((await api.send("PATCH", path, { spec: { activeDeadlineSeconds: 1 } })).status).toBe(200);
    expect((await api.send("PATCH", path, { spec: { activeDeadlineSeconds: 600 } })).status).toBe(422);
    const { status } = await api.untilPhase(path, "Failed", "Succeeded");
    expect(status).toMatchObject({
      phase: "Failed",
      reason: "DeadlineExceeded",
      containerStatuses: [{ state: { terminated: { exitCode: 0 } } }],
    });
  },

  async "a finished pod protects the claim that it names, and an unscheduled one does not"(api) {
    const createClaim = async (name: string) =>
      (
        await api.create("persistentvolumeclaims", { apiVersion: "v1", kind: "PersistentVolumeClaim", ...claim(name) })
      )[0];
    const volumesOf = (claimName: string) => ({ volumes: [{ name: "work", persistentVolumeClaim: { claimName } }] });
    const [used, unused] = [await createClaim("used"), await createClaim("unused")];
    const [user] = await api.create("pods", pod("user", "exit 0", {}, volumesOf("used")));
    await api.create("pods", pod("gated", "exit 0", {}, { ...gatedPod("gated").spec, ...volumesOf("unused") }));
    await api.untilPhase(user, "Succeeded");

    for (const path of [used, unused]) await api.send("DELETE", path);
    await api.untilGone(unused);
    expect((await api.get(used)).metadata.finalizers).toEqual(["kubernetes.io/pvc-protection"]);
    await api.send("DELETE", user);
    await api.untilGone(used);
  },

  async "a deleted namespace admits nothing new, and loses its pods before anything else"(api) {
    const [runPath] = await api.create("workflows", run("bystander"));
    const [podPath] = await api.create("pods", gatedPod("held", { finalizers: [HOLD] }));
    const namespacePath = `/api/v1/namespaces/${api.namespace}`;
    await api.send("DELETE", namespacePath);
    await api.until(podPath, ({ metadata }) => metadata.deletionTimestamp);
    const refused = await api.send("POST", api.path("pods"), gatedPod("late"));
    expect(refused.body).toMatchObject({ code: 403, details: { causes: [{ reason: "NamespaceTerminating" }] } });
    expect((await api.get(runPath)).metadata.deletionTimestamp).toBeUndefined();
    await api.send("PATCH", podPath, RELEASE);
    await api.untilGone(namespacePath);
  },
};

export function testContract(connect: () => Promise<ContractTarget>) {
  it.concurrent.for(Object.entries(CONTRACT))("%s", async ([, check]) => {
    const target = await connect();
    await check(new Session(target, await target.createNamespace()));
  });
}
