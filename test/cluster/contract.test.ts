import { setTimeout } from "node:timers/promises";
import { afterAll, describe } from "vitest";
import { HttpsTransport } from "../../src/kube/https-transport.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { createNamespace, removeNamespace } from "../../tools/testcluster/namespaces.ts";
import { testContract } from "../simulation/contract.ts";
import { api } from "../support/cluster/api.ts";
import { testKubeconfig } from "../support/cluster/environment.ts";

const transport = new HttpsTransport(await loadClusterAccess({ kubeconfig: testKubeconfig() }));
const namespaces: string[] = [];

afterAll(async () => {
  transport.close();
  await Promise.all(namespaces.map((name) => removeNamespace(api, name)));
});

describe("a real cluster", () => {
  testContract(async () => ({
    transport,
    async createNamespace() {
      const name = await createNamespace(api, "wakeless-contract");
      namespaces.push(name);
      return name;
    },
    pause: (durationMs) => setTimeout(durationMs),
  }));
});
