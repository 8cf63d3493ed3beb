import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { findArgo, findTwin } from "../../../src/backends/kubernetes/install/conflicting-controllers.ts";
import { ourDefinitions } from "../../../src/backends/kubernetes/install/definitions.ts";
import { nameOf } from "../../../src/backends/kubernetes/install/identity.ts";
import { failure, listOf, metadataOf, scriptedApi } from "../scripted-api.ts";

const CHART_DEFINITIONS = `${import.meta.dirname}/../../../charts/wakeless/crds`;
const NOW = Date.parse("2030-01-01T00:10:00Z");

test("the chart has the definitions that `install` has (`npm run chart` writes them again)", async () => {
  for (const definition of ourDefinitions()) {
    const text = `# Written by \`npm run chart\`.\n${stringify(definition, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false })}`;
    await expect(text).toMatchFileSnapshot(`${CHART_DEFINITIONS}/${definition.metadata.name}.yaml`);
  }
  expect(readdirSync(CHART_DEFINITIONS).length).toBeLessThanOrEqual(ourDefinitions().length);
});

test("each instance ID gives a valid name of its own", () => {
  const names = [undefined, "a-b", "a.b", "a_b", "A-b", "x".repeat(63), "x".repeat(62)].map(nameOf);
  expect(names.slice(0, 2)).toEqual(["wakeless", "wakeless-a-b"]);
  expect(new Set(names).size).toBe(names.length);
  for (const name of names) expect(name).toMatch(/^[a-z][a-z\d-]{0,61}[a-z\d]$/);
});

const podSpec = (args = [], image = "quay.io/argoproj/workflow-controller:v3.7") => ({
  containers: [{ name: "main", image, args }],
});
const inArgo = (name, metadata) => metadataOf(name, { namespace: "argo", ...metadata });
const deployment = (spec, replicas = 1) => ({ metadata: inArgo("engine"), spec: { replicas, template: { spec } } });
const lease = (renewTime, metadata = {}, holderIdentity = "someone") => ({
  metadata: inArgo("workflow-controller", metadata),
  spec: { holderIdentity, renewTime },
});
const RENEWED = "2030-01-01T00:09:58.000000Z";

test.each([
  ["a Deployment", { deployments: [deployment(podSpec())] }, "Deployment argo/engine"],
  ["a pod", { pods: [{ metadata: inArgo("p"), spec: podSpec() }] }, "pod argo/p"],
  ["a live lease", { leases: [lease(RENEWED)] }, "Lease argo/workflow-controller, held by someone"],
  [
    "one that manages our namespace",
    { deployments: [deployment(podSpec(["--namespaced", "--managed-namespace", "ci"]))] },
    "Deployment argo/engine",
  ],
  [
    "one for another namespace",
    { deployments: [deployment(podSpec(["--namespaced"]))], leases: [lease(RENEWED)] },
    undefined,
  ],
  ["one that is scaled to nothing", { deployments: [deployment(podSpec(), 0)] }, undefined],
  ["a stale lease", { leases: [lease("2030-01-01T00:00:00.000000Z")] }, undefined],
  ["a released lease", { leases: [lease(RENEWED, {}, "")] }, undefined],
  ["another program", { deployments: [deployment(podSpec([], "quay.io/argoproj/argocd"))] }, undefined],
])("the search for Argo's controller, given %s", async (_, { deployments = [], pods = [], leases = [] }, evidence) => {
  const { client } = scriptedApi([listOf(deployments), listOf(pods), listOf(leases)]);
  expect(await findArgo(client, "ci", NOW)).toBe(evidence);
});

test("with rights in one namespace, the search for Argo goes on there", async () => {
  const forbidden = failure(403, "Forbidden");
  const pods = listOf([{ metadata: metadataOf("p"), spec: podSpec() }]);
  const { client } = scriptedApi([forbidden, forbidden, forbidden, forbidden, pods, listOf([])]);
  expect(await findArgo(client, "ci", NOW)).toBe("pod ci/p");
});

test.each([
  ["cluster", "ci", true],
  ["namespace", undefined, true],
  ["namespace", "ci", false],
])("a leader elsewhere with the scope %s is a twin of one that serves %s: %s", async (scope, served, isTwin) => {
  const { client } = scriptedApi([listOf([lease(RENEWED, { labels: { "wakeless.dev/scope": scope } })])]);
  expect((await findTwin(client, { instanceId: undefined, served, home: "ci" }, NOW)) !== undefined).toBe(isTwin);
});
