import { describe, expect, test } from "vitest";
import { mergeDefaults } from "../../src/model/manifest/merge.ts";
import { applyPodSpecPatch } from "../../src/model/manifest/pod-patch.ts";

describe("applyPodSpecPatch", () => {
  const variables = (names, value = "old") => [...names].map((name) => ({ name, value }));
  const main = { name: "main", image: "i", args: ["a"], env: variables("abc"), securityContext: { runAsUser: 1 } };
  const pod = { containers: [main], tolerations: [{ key: "a" }] };
  const patchMain = (fields) =>
    applyPodSpecPatch(pod, JSON.stringify({ containers: [{ name: "main", ...fields }] })).containers[0];

  // The expected values are those of `kubectl patch --local`.
  test.each([
    [{ env: variables("x", "new") }, { env: [...variables("x", "new"), ...variables("abc")] }],
    [{ env: variables("bx", "new") }, { env: [...variables("a"), ...variables("bx", "new"), ...variables("c")] }],
    [{ env: variables("ca", "new") }, { env: [...variables("b"), ...variables("ca", "new")] }],
    [{ env: [{ name: "b", $patch: "delete" }] }, { env: variables("ac") }],
    [{ env: [{ $patch: "replace" }, { name: "a" }] }, { env: [{ name: "a" }] }],
    [{ args: ["b"] }, { args: ["b"] }],
    [{ args: null }, { args: undefined }],
    [{ securityContext: { runAsGroup: 2 } }, { securityContext: { runAsUser: 1, runAsGroup: 2 } }],
    [{ securityContext: { $patch: "replace", runAsGroup: 2 } }, { securityContext: { runAsGroup: 2 } }],
    [{ securityContext: { $retainKeys: ["runAsGroup"], runAsGroup: 2 } }, { securityContext: { runAsGroup: 2 } }],
  ])("%j", (patch, expected) => {
    const before = structuredClone(pod);
    expect(patchMain(patch)).toEqual({ ...main, ...expected });
    expect(pod).toEqual(before);
  });

  test("takes YAML, replaces tolerations, and passes over Argo's own containers", () => {
    const patch = "tolerations: [{key: b}]\ncontainers:\n- name: wait\n  resources: {limits: {cpu: 1}}";
    expect(applyPodSpecPatch(pod, patch)).toEqual({ containers: [main], tolerations: [{ key: "b" }] });
    expect(applyPodSpecPatch(pod, " ")).toEqual(pod);
  });

  test.each([
    ["{", "invalid YAML"],
    [`a: &a [${"1,".repeat(50)}]\nb: [${"*a,".repeat(50)}]`, "aliases expand to more than"],
    ["[]", "it must be a map"],
    ["containers: [{image: x}]", 'containers[0]: needs "name"'],
    ["containers: [{name: mian}]", 'no container "mian"'],
    ["containers: [{name: main, $patch: delete}]", 'removes the container "main"'],
    ["nodeselector: {}", 'did you mean "nodeSelector"?'],
    ["__proto__: {hostPID: true}", 'unknown field "__proto__"'],
    ["$patch: shuffle", "$patch must be replace or delete"],
  ])("refuses %j", (patch, reason) => {
    expect(() => applyPodSpecPatch(pod, patch)).toThrow(reason);
  });
});

test.each([
  [
    "maps merge, and the workflow wins",
    { ttlStrategy: { a: 1, b: 1 } },
    { ttlStrategy: { b: 0 } },
    { ttlStrategy: { a: 1, b: 0 } },
  ],
  ["null is unset", { podGC: { a: 1 } }, { podGC: null }, { podGC: { a: 1 } }],
  ["suspend is never inherited", { suspend: true }, {}, {}],
  [
    "lists merge by their key",
    { tolerations: [{ key: "a", value: "1" }, { key: "b" }] },
    { tolerations: [{ key: "a", effect: "e" }] },
    { tolerations: [{ key: "a", value: "1", effect: "e" }, { key: "b" }] },
  ],
  [
    "other lists are replaced",
    { volumeClaimTemplates: [{ a: 1 }] },
    { volumeClaimTemplates: [{ b: 1 }] },
    { volumeClaimTemplates: [{ b: 1 }] },
  ],
  [
    "a hook is taken whole",
    { hooks: { exit: { expression: "x" } } },
    { hooks: { exit: { template: "t" } } },
    { hooks: { exit: { template: "t" } } },
  ],
  [
    "a parameter with a value is taken whole",
    { parameters: [{ name: "a", enum: ["x"] }] },
    { parameters: [{ name: "a", value: "" }] },
    { parameters: [{ name: "a", value: "" }] },
  ],
  [
    "a parameter without one inherits",
    { parameters: [{ name: "a", value: "x" }] },
    { parameters: [{ name: "a" }] },
    { parameters: [{ name: "a", value: "x" }] },
  ],
  [
    "mistakes survive to be reported",
    { templates: [{ name: "d" }] },
    { templates: [{ name: "a" }, { name: "a" }], $patch: 1 },
    { templates: [{ name: "a" }, { name: "a" }, { name: "d" }], $patch: 1 },
  ],
  ["so does a spec that is no map", { a: 1 }, 7, 7],
])("mergeDefaults: %s", (_name, defaults, spec, expected) => {
  expect(mergeDefaults(defaults, spec)).toEqual(expected);
});
