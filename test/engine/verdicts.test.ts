// What Kubernetes can show of a pod, and the verdict that each sight must get.
import { describe, expect, test } from "vitest";
import { isWorkOver } from "../../src/engine/tasks/pod/conclusion.ts";
import { judgeEnd } from "../../src/engine/verdict/end.ts";
import { assessStart } from "../../src/engine/verdict/start.ts";
import { formatTime } from "../../src/expression/time.ts";
import { podSchema } from "../../src/model/children/child.ts";
import { observeDeletion } from "../../src/model/children/pod-facts.ts";
import { ANNOTATION } from "../../src/model/keys.ts";
import { endingOfFailure, failed, type Verdict } from "../../src/model/run/verdict.ts";

const at = (second: number) => formatTime(Date.UTC(2030, 0, 1, 0, 0, second));
/** Every container below that ends does so at this second. */
const END = 20;

const waiting = (reason?: string, name = "main") => ({ name, state: { waiting: { reason, message: "why" } } });
const running = (name = "main") => ({ name, state: { running: { startedAt: at(1) } } });
const exited = (exitCode: number, reason = exitCode ? "Error" : "Completed", name = "main") => ({
  name,
  state: { terminated: { exitCode, reason, startedAt: at(1), finishedAt: at(END) } },
});
const LOST = { name: "main", state: { terminated: { exitCode: 137, reason: "ContainerStatusUnknown" } } };

const target = (reason: string, second = END - 5, status = "True") => ({
  conditions: [{ type: "DisruptionTarget", status, reason, lastTransitionTime: at(second) }],
});
const deletedAt = (second: number, grace = 30) => ({
  metadata: { deletionTimestamp: at(second + grace), deletionGracePeriodSeconds: grace },
});
const rejected = (reason: string, why = "no") => ({ phase: "Failed", reason, message: `Pod was rejected: ${why}` });
const evicted = (message: string) => ({ reason: "Evicted", message });
const ending = (main: { state: { terminated: { exitCode: number } } }, status = {}) => ({
  phase: main.state.terminated.exitCode === 0 ? "Succeeded" : "Failed",
  containerStatuses: [main],
  ...status,
});

const UNBOUND = { spec: { nodeName: undefined } };
const STOPPED = { metadata: { annotations: { [ANNOTATION.stopped]: "Stopped with strategy 'Stop'" } } };
const PAST_DEADLINE = { phase: "Failed", reason: "DeadlineExceeded", message: "Pod was active too long" };
const DEADLINE = { spec: { activeDeadlineSeconds: 10 } };
const LOW_ON_MEMORY = evicted("The node was low on resource: memory. Threshold quantity: 100Mi");
const EMPTY_DIR_FULL = evicted('Usage of EmptyDir volume "scratch" exceeds the limit "1Mi". ');
const BY_KUBELET = target("TerminationByKubelet", END + 1);
const DELETING_REASONS = [
  "PreemptionByScheduler",
  "PreemptionByKubeScheduler",
  "EvictionByEvictionAPI",
  "DeletionByTaintManager",
  "DeletionByDeviceTaintManager",
  "DeletionByPodGC",
];

function podWith(status: object, { metadata = {}, spec = {} } = {}) {
  return podSchema.parse({
    metadata: { name: "p", namespace: "ns", uid: "u", resourceVersion: "1", creationTimestamp: at(0), ...metadata },
    spec: { nodeName: "node", ...spec },
    status: { startTime: at(0), ...status },
  });
}

/** The verdict as a node's message has it, without the labels: `User, StartError, permanent`. */
function brief(verdict: Verdict) {
  return endingOfFailure(failed("", verdict)).message.replaceAll(/^ \[fault: |reason: |\]$/g, "");
}

/** Judges the last of the versions of a pod that a controller has seen. */
function verdictAfter(...versions: ReturnType<typeof podWith>[]) {
  const deletion = versions.reduce((earlier, pod) => observeDeletion(pod, earlier), undefined);
  const failure = judgeEnd({ pod: versions.at(-1), deletion, wrapped: undefined });
  return failure ? brief(failure.verdict) : "success";
}

const judge = (status: object, rest?: object) => verdictAfter(podWith(status, rest));

describe("a pending pod", () => {
  test.each(["Unschedulable", "SchedulingGated", "SchedulerError"])(
    "with no node (%s) waits, and says why",
    (reason) => {
      const conditions = [{ type: "PodScheduled", status: "False", reason, message: "why" }];
      const spec = { nodeName: undefined, schedulingGates: reason === "SchedulingGated" ? [{ name: "theirs" }] : [] };
      expect(assessStart(podWith({ phase: "Pending", conditions }, { spec }))).toEqual({
        message: `${reason}: why`,
        waiting: expect.objectContaining({
          for: { Unschedulable: "scheduling", SchedulingGated: "gate" }[reason] ?? "other",
        }),
      });
    },
  );

  // FailedMount, FailedAttachVolume, FailedCreatePodSandBox and NetworkNotReady are only in Events, and look like this.
  test.each(["ContainerCreating", "PodInitializing", "", undefined])("that waits with %j has no problem", (reason) => {
    const { problem, waiting: wait } = assessStart(podWith({ containerStatuses: [waiting(reason)] }));
    expect([problem, wait]).toEqual([undefined, { for: "other" }]);
  });

  const SYSTEM_REASONS = [
    "ImageInspectError",
    "RegistryUnavailable",
    "PreCreateHookError",
    "PreStartHookError",
    "RunContainerError",
    "CrashLoopBackOff",
    "SomethingNew",
  ];
  describe.each([
    ["main", (reason: string) => ({ containerStatuses: [waiting(reason)] })],
    [
      "an init container",
      (reason: string) => ({
        initContainerStatuses: [exited(0, "Completed", "first"), waiting(reason, "second")],
        containerStatuses: [waiting("PodInitializing")],
      }),
    ],
  ])("where %s waits", (_, statusWith) => {
    test.each([
      ["ErrImagePull", "after the grace period", "User, ImagePullBackOff"],
      ["ImagePullBackOff", "after the grace period", "User, ImagePullBackOff"],
      ["InvalidImageName", "at once", "User, InvalidImageName, permanent"],
      ["ErrImageNeverPull", "at once", "User, ErrImageNeverPull"],
      ["CreateContainerConfigError", "after the grace period", "User, CreateContainerConfigError, permanent"],
      ["CreateContainerError", "after the grace period", "User, CreateContainerError, permanent"],
      ["SignatureValidationFailed", "after the grace period", "User, SignatureValidationFailed"],
      ["PostStartHookError", "after the grace period", "User, PostStartHookError"],
      ...SYSTEM_REASONS.map((reason) => [reason, "after the grace period", `System, ${reason}`]),
    ])("with %s fails %s as %s", (reason, when, verdict) => {
      const { message, problem } = assessStart(podWith(statusWith(reason)));
      expect(message).toBe(`${reason}: why`);
      expect([problem.mayHeal ? "after the grace period" : "at once", brief(problem.verdict)]).toEqual([when, verdict]);
    });
  });
});

describe("a pod that has ended", () => {
  const inInit = (exitCode: number, reason: string) => ({
    phase: "Failed",
    initContainerStatuses: [exited(exitCode, reason, "prepare")],
    containerStatuses: [waiting("PodInitializing")],
  });

  test.each([
    ["exit 0", "success", ending(exited(0))],
    ["exit 1", "User, Error", ending(exited(1))],
    ["a SIGTERM that nothing explains", "User, Error", ending(exited(143))],
    ["an init container's failure", "User, Error", inInit(1, "Error")],
    ["an init container's SIGTERM", "User, Error", inInit(143, "Error")],
    ["an init container out of memory", "User, OOMKilled", inInit(137, "OOMKilled")],
    ["a missing executable", "User, StartError, permanent", ending(exited(128, "StartError"))],
    ["out of memory", "User, OOMKilled", ending(exited(137, "OOMKilled"))],
    ["out of memory, with exit 0", "User, OOMKilled", ending(exited(0, "OOMKilled"))],
    ["a SIGKILL that nothing explains", "Unknown, Error", ending(exited(137))],
    ["node pressure", "System, TerminationByKubelet", ending(exited(137), { ...LOW_ON_MEMORY, ...BY_KUBELET })],
    ["node pressure, from an older kubelet", "System, Evicted", ending(exited(137), LOW_ON_MEMORY)],
    ["a full emptyDir", "User, Evicted", ending(exited(137), EMPTY_DIR_FULL)],
    [
      "a container's storage limit",
      "User, Evicted",
      ending(exited(137), evicted('Container main exceeded its local ephemeral storage limit "1Mi". ')),
    ],
    [
      "the pod's storage limit",
      "User, Evicted",
      ending(exited(137), evicted("Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. ")),
    ],
    ["node shutdown", "System, TerminationByKubelet", ending(exited(143), { reason: "Terminated", ...BY_KUBELET })],
    ["node shutdown, from an older kubelet", "System, Shutdown", ending(exited(143), { reason: "Shutdown" })],
    ["a critical pod", "System, TerminationByKubelet", ending(exited(137), { reason: "Preempting", ...BY_KUBELET })],
    ["a container that the runtime lost", "System, ContainerStatusUnknown", ending(LOST)],
    ["no word of its container", "Unknown, NoResult", { phase: "Succeeded" }],
  ])("after %s is %s", (_, verdict, status) => {
    expect(judge(status)).toBe(verdict);
  });

  test("names the init container that failed", () => {
    const { evidence } = judgeEnd({ pod: podWith(inInit(3, "Error")), deletion: undefined, wrapped: undefined });
    expect(evidence).toBe("prepare: Error (exit code 3)");
  });

  test.each([0, 137, 143])("past its deadline with exit %i is the user's timeout", (exitCode) => {
    expect(judge(ending(exited(exitCode), PAST_DEADLINE), DEADLINE)).toBe("User, DeadlineExceeded");
  });
});

describe("a pod that the kubelet refused never began", () => {
  test.each([
    "NodeShutdown",
    "OutOfcpu",
    "OutOfmemory",
    "OutOfpods",
    "OutOfephemeral-storage",
    "OutOfexample.com/gpu",
    "UnexpectedAdmissionError",
    "InvalidNodeInfo",
    "UnknownReason",
    "UnexpectedPredicateFailureType",
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "TaintToleration",
    "TopologyAffinityError",
    "VolumeAttachmentLimitExceeded",
    "SomethingNew",
  ])("and %s is the system's fault", (reason) => {
    expect(judge(rejected(reason))).toBe(`System, ${reason}, never began`);
  });

  test("and Evicted, although it has no DisruptionTarget, is the system's fault", () => {
    expect(judge(rejected("Evicted", "The node had condition: [DiskPressure]. "))).toBe("System, Evicted, never began");
  });

  test.each([
    "SysctlForbidden",
    "AppArmor",
    "PodOSNotSupported",
    "PodOSSelectorNodeLabelDoesNotMatch",
    "SMTAlignmentError",
    "InitContainerRestartPolicyForbidden",
    "SupplementalGroupsPolicyNotSupported",
    "PodLevelResourcesNotSupported",
    "PodFeatureUnsupported",
  ])("and %s is the user's fault", (reason) => {
    expect(judge(rejected(reason))).toBe(`User, ${reason}, never began`);
  });

  test("unless it had been running before its kubelet restarted", () => {
    expect(judge({ ...rejected("NodeAffinity"), containerStatuses: [exited(137)] })).toBe("System, NodeAffinity");
  });
});

describe("DisruptionTarget", () => {
  describe.each([...DELETING_REASONS, "TerminationByKubelet", "SomethingNew"])("with %s", (reason) => {
    test.each([0, 1, 137, 143])("makes exit %i a disruption", (exitCode) => {
      expect(judge(ending(exited(exitCode), target(reason)))).toBe(`System, ${reason}`);
    });

    test("makes exit 0 in the same second a disruption", () => {
      expect(judge(ending(exited(0), target(reason, END)))).toBe(`System, ${reason}`);
    });

    test("explains a lost container, and one that was never seen to stop", () => {
      expect(judge(ending(LOST, target(reason)))).toBe(`System, ${reason}`);
      expect(judge({ phase: "Failed", containerStatuses: [running()], ...target(reason) })).toBe(`System, ${reason}`);
    });
  });

  test.each(DELETING_REASONS)("with %s, a second after the step's own end, changes nothing", (reason) => {
    const after = (exitCode: number) => judge(ending(exited(exitCode), target(reason, END + 1)), deletedAt(END + 1));
    expect([after(0), after(1)]).toEqual(["success", "User, Error"]);
  });

  test("with TerminationByKubelet, which is written after the kill, makes an earlier exit 0 a disruption", () => {
    const exit = podWith({ phase: "Running", containerStatuses: [exited(0)] });
    const final = podWith(ending(exited(0), BY_KUBELET));
    expect([verdictAfter(final), verdictAfter(exit, final)]).toEqual(Array(2).fill("System, TerminationByKubelet"));
  });

  test("that was withdrawn counts for nothing", () => {
    const withdrawn = target("PreemptionByScheduler", 5, "False");
    expect([judge(ending(exited(0), withdrawn)), judge(ending(exited(1), withdrawn))]).toEqual([
      "success",
      "User, Error",
    ]);
  });

  test("on a pod with no node means that it never began, which ContainerCreating does not prove", () => {
    const status = { phase: "Failed", ...target("EvictionByEvictionAPI") };
    expect(judge(status, UNBOUND)).toBe("System, EvictionByEvictionAPI, never began");
    expect(judge({ ...status, containerStatuses: [waiting("ContainerCreating")] })).toBe(
      "System, EvictionByEvictionAPI",
    );
  });
});

describe("a deleted pod", () => {
  test.each([
    [143, "after", END - 1, "System, PodDeleted"],
    [0, "after", END - 1, "System, PodDeleted"],
    [0, "in the same second as", END, "System, PodDeleted"],
    [0, "before", END + 1, "success"],
    [1, "before", END + 1, "User, Error"],
  ])("with exit %i %s the request (at second %i) is %s", (exitCode, _, second, verdict) => {
    expect(judge(ending(exited(exitCode)), deletedAt(second))).toBe(verdict);
  });

  test("is judged by the first request, although the kubelet's final delete rewrites the time", () => {
    const terminating = podWith({ phase: "Running", containerStatuses: [running()] }, deletedAt(END - 1));
    expect(verdictAfter(terminating, podWith(ending(exited(0)), deletedAt(END + 1, 0)))).toBe("System, PodDeleted");
  });

  test.each([
    [30, 31, "System, PodDeleted"],
    [60, 61, "success"],
    [10, 8, "success"],
  ])("unseen, with a SIGKILL %i and a last delete %i seconds after the work, is a %s", (seconds, last, verdict) => {
    const killed = {
      name: "proxy",
      state: { terminated: { exitCode: 137, reason: "Error", finishedAt: at(END + seconds) } },
    };
    const status = { phase: "Failed", containerStatuses: [exited(0), killed] };
    expect(judge(status, deletedAt(END + last, 0))).toBe(verdict);
  });

  test("keeps a success that was seen before the request, even in the same second", () => {
    expect(verdictAfter(podWith(ending(exited(0))), podWith(ending(exited(0)), deletedAt(END, 0)))).toBe("success");
  });

  test.each([
    ["before", END + 1, [], "User, Error"],
    ["in the same second as", END, [], "System, PodDeleted"],
    ["beside one that was lost, before", END + 1, [{ ...LOST, name: "next" }], "System, PodDeleted"],
  ])("whose init container failed %s the request", (_, second, others, verdict) => {
    const initContainerStatuses = [exited(1, "Error", "prepare"), ...others];
    const status = { phase: "Failed", initContainerStatuses, containerStatuses: [waiting("PodInitializing")] };
    expect(judge(status, deletedAt(second))).toBe(verdict);
  });

  test("with no node never began", () => {
    expect(judge({ phase: "Pending" }, { ...UNBOUND, ...deletedAt(5, 0) })).toBe("System, PodDeleted, never began");
  });

  test.each([
    ["is terminating", {}, deletedAt(5)],
    ["is on an unreachable node", target("DeletionByTaintManager"), deletedAt(5)],
    ["is only marked for disruption", target("PreemptionByScheduler"), {}],
  ])("that %s is not judged yet", (_, status, rest) => {
    expect(isWorkOver(podWith({ phase: "Running", containerStatuses: [running()], ...status }, rest))).toBe(false);
  });
});

describe("the order of evidence", () => {
  const DRAINED = target("EvictionByEvictionAPI");

  test.each([
    ["our own stop, over a deadline", "User, Stopped", ending(exited(143), { ...PAST_DEADLINE, ...DRAINED }), STOPPED],
    [
      "a deadline, over a disruption",
      "User, DeadlineExceeded",
      ending(LOST, { ...PAST_DEADLINE, ...DRAINED }),
      DEADLINE,
    ],
    [
      "the step's storage limit, over a disruption",
      "User, Evicted",
      ending(LOST, { ...EMPTY_DIR_FULL, ...BY_KUBELET }),
    ],
    ["a disruption, over a refusal", "System, EvictionByEvictionAPI", { ...rejected("AppArmor"), ...DRAINED }],
    ["a disruption, over OOMKilled", "System, EvictionByEvictionAPI", ending(exited(137, "OOMKilled"), DRAINED)],
    ["the pod's reason, over OOMKilled", "System, Evicted", ending(exited(137, "OOMKilled"), LOW_ON_MEMORY)],
    ["the pod's reason, over a lost container", "System, Evicted", ending(LOST, LOW_ON_MEMORY)],
    [
      "a refusal, over the lost container that the kubelet invents",
      "System, OutOfcpu, never began",
      { ...rejected("OutOfcpu"), containerStatuses: [LOST] },
    ],
  ])("puts %s", (_, verdict, status, rest = {}) => {
    expect(judge(status, rest)).toBe(verdict);
  });

  test("takes a wrapper's record of SIGTERM over the timestamps", () => {
    const pod = podWith(ending(exited(0), target("PreemptionByScheduler", END + 5)));
    const { verdict } = judgeEnd({ pod, deletion: undefined, wrapped: { terminated: true } });
    expect(brief(verdict)).toBe("System, PreemptionByScheduler");
  });
});
