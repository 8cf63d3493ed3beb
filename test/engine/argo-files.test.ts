// Which pods get helpers for Argo's files. test/suite/argo-files.ts runs them.
import { expect, it } from "vitest";
import { mutatePod } from "../../src/backends/kubernetes/pods/mutate-pod.ts";
import { helping } from "../suite/templates.ts";
import { shell, SHELL_IMAGE, workflow } from "../support/workflows.ts";
import { play } from "./stage.ts";

const options = { helperImage: "busybox", entrypointOf: () => Promise.reject(new Error("the image was looked up")) };
const script = (source: string) => ({ name: "main", script: { image: SHELL_IMAGE, command: ["sh"], source } });
const podOf = (template: { name: string }) => mutatePod(play(workflow([template])).starts[0]!.manifest, options);
const patched = (patch: object) => shell("main", "true", { podSpecPatch: JSON.stringify(patch) });

it.each([
  ["a container", shell("main", "echo > /var/run/argo/note")],
  ["an image's entrypoint", { name: "main", container: { image: "private" } }],
  ["a script", script(`awk '{ print $0 }' || echo "usage: $0"`)],
])("%s stays one container, whose command is not process 1", async (_, template) => {
  const { spec } = await podOf(template);
  expect(spec).toMatchObject({ containers: [{ name: "main" }], shareProcessNamespace: true });
  expect(spec.initContainers).toBeUndefined();
});

it.each([
  ["a sidecar", shell("main", "true", { sidecars: [helping("proxy", "true")] }), undefined],
  ["hostPID", patched({ hostPID: true }), undefined],
  ["Windows", patched({ os: { name: "windows" } }), undefined],
  ["a patch that says so", patched({ shareProcessNamespace: false }), false],
])("with %s, processes are not shared", async (_, template, shared) => {
  expect((await podOf(template)).spec.shareProcessNamespace).toBe(shared);
});

it("makes no folder in a volume of the node's", async () => {
  const volumes = [{ name: "sockets", hostPath: { path: "/var/run" } }];
  const volumeMounts = [{ name: "sockets", mountPath: "/var/run" }];
  const { spec } = await podOf(shell("main", "true", { volumes, container: { volumeMounts } }));
  expect(spec.containers[0]?.volumeMounts).toEqual(volumeMounts);
});

it("keeps inputs out of a volume of the workflow's that has Argo's name for theirs", async () => {
  const { spec } = await podOf(
    shell("main", "true", {
      inputs: { artifacts: [{ name: "a", path: "/a", raw: { data: "a" } }] },
      volumes: [{ name: "input-artifacts", configMap: { name: "settings" } }],
      container: { volumeMounts: [{ name: "input-artifacts", mountPath: "/settings" }] },
    }),
  );
  expect(spec.containers[0]?.volumeMounts).toContainEqual({ name: "wakeless-inputs", mountPath: "/a", subPath: "a" });
});

it("fits the annotations of a resource template with a long manifest", async () => {
  const manifest = JSON.stringify({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "a" },
    data: { a: "x".repeat(400_000) },
  });
  const template = { name: "main", resource: { action: "create", manifest } };
  const { metadata, spec } = await podOf(template);
  expect(JSON.stringify(metadata.annotations).length).toBeLessThan(10_000);
  expect(spec.initContainers?.map(({ name }) => name)).toContain("wakeless-stage");
});

it("gives a referenced template the podMetadata of its own object, between its own and the workflow's", () => {
  const templates = [shell("work", "true", { metadata: { labels: { own: "template" } } })];
  const podMetadata = { labels: { own: "library", team: "library" }, annotations: { run: "{{workflow.name}}" } };
  const objects = [{ kind: "WorkflowTemplate", metadata: { name: "library" }, spec: { templates, podMetadata } }];
  const main = { name: "main", steps: [[{ name: "a", templateRef: { name: "library", template: "work" } }]] };
  const caller = workflow([main], { podMetadata: { labels: { team: "caller", other: "caller" } } });
  expect(play(caller, { objects }).starts[0]?.manifest.metadata).toMatchObject({
    labels: { own: "template", team: "library", other: "caller" },
    annotations: { run: "wf" },
  });
});
