import { expect, test } from "vitest";
import { customResourceDefinitions } from "../../src/model/manifest/crd.ts";

const definitions = customResourceDefinitions();
const [definition] = definitions;
const [version] = definition.spec.versions;
const { spec, status } = version.schema.openAPIV3Schema.properties;

test("serves what Argo's clients expect", () => {
  expect(definition.metadata.name).toBe("workflows.argoproj.io");
  expect(definition.spec.names).toMatchObject({ kind: "Workflow", plural: "workflows", shortNames: ["wf"] });
  expect(version.subresources).toBeUndefined();
  expect(status).toMatchObject({ "x-kubernetes-map-type": "atomic", "x-kubernetes-preserve-unknown-fields": true });
});

test("defines the templates, the CronWorkflow and the binding under Argo's names", () => {
  expect(
    definitions.slice(1).map(({ metadata, spec: { scope, names } }) => [metadata.name, scope, names.shortNames]),
  ).toEqual([
    ["workflowtemplates.argoproj.io", "Namespaced", ["wftmpl"]],
    ["clusterworkflowtemplates.argoproj.io", "Cluster", ["clusterwftmpl", "cwft"]],
    ["cronworkflows.argoproj.io", "Namespaced", ["cwf", "cronwf"]],
    ["workfloweventbindings.argoproj.io", "Namespaced", ["wfeb"]],
  ]);
});

test("describes the spec, and has nothing that could prune or reject it", () => {
  expect(spec.properties.volumeClaimGC.properties.strategy.description).toBe(
    "OnWorkflowCompletion or OnWorkflowSuccess",
  );
  const visit = ({ properties = {}, items, description: _description, ...rest }) => {
    expect(rest).toEqual({ "x-kubernetes-preserve-unknown-fields": true });
    for (const child of [...Object.values(properties), ...(items ? [items] : [])]) visit(child);
  };
  for (const {
    spec: { versions },
  } of definitions) {
    Object.values(versions[0].schema.openAPIV3Schema.properties.spec.properties).forEach(visit);
  }
});

test("fits well within the annotation that kubectl apply keeps", () => {
  for (const each of definitions) expect(JSON.stringify(each).length).toBeLessThan(64 * 1024);
});
