// Whose a definition is, by the API server's own records. Each test has a kind of its own, which nothing else uses.
import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { installDefinition } from "../../../src/backends/kubernetes/install/definitions.ts";
import { connect } from "../../../src/backends/kubernetes/connect.ts";
import { systemClock } from "../../../src/util/system-clock.ts";
import { api } from "../../support/cluster/api.ts";
import { kubectl, testKubeconfig } from "../../support/cluster/environment.ts";

async function scratchKind({ onTestFinished }) {
  const group = `g${randomUUID().slice(0, 8)}.example.com`;
  const name = `things.${group}`;
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`;
  const { client, transport } = await connect({ kubeconfig: testKubeconfig() });
  onTestFinished(() => api.delete(path).then(() => transport.close()));
  const definition = (description, labels) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name, labels },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Thing", plural: "things" },
      versions: [
        { name: "v1alpha1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object", description } } },
      ],
    },
  });
  const ours = (description) => definition(description, { "app.kubernetes.io/managed-by": "wakeless" });
  return {
    ours,
    theirs: definition("theirs"),
    install: (description) => installDefinition(client, systemClock, ours(description)),
    apply: (object, ...flags) => kubectl(["apply", "--validate=false", "-f", "-", ...flags], JSON.stringify(object)),
    read: async () => (await api.get(path)).spec.versions[0].schema.openAPIV3Schema.description,
  };
}

for (const flags of [[], ["--server-side", "--force-conflicts"]]) {
  test.concurrent(
    `a definition is another's after \`${["kubectl apply", ...flags].join(" ")}\` over ours`,
    async (context) => {
      const { install, apply, theirs, read } = await scratchKind(context);
      await install("first");
      await apply(theirs, ...flags);
      expect([await install("second"), await read()]).toEqual(["foreign", "theirs"]);
    },
  );
}

test.concurrent("one of ours that another tool installed is upgraded, time and again", async (context) => {
  const { install, apply, ours, read } = await scratchKind(context);
  await apply(ours("first"), "--server-side", "--field-manager=helm");
  expect([await install("second"), await install("third"), await read()]).toEqual(["updated", "updated", "third"]);
});
