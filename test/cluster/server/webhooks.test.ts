// The server has the rights that `install --server` gives it, and those that the manual has an operator add.
import { beforeAll, describe, expect, test } from "vitest";
import { serverRules } from "../../../src/backends/kubernetes/install/rights.ts";
import { ACCOUNTS, receivesWebhooks, WEBHOOK_OBJECTS } from "../../server/webhooks.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { kubeconfigOf } from "../../support/cluster/users.ts";
import type { Client, Server } from "../../support/server.ts";
import { accountWith, serverFor } from "./support.ts";

const cluster = useCluster();
let server: Server, reader: Client;

beforeAll(async () => {
  await cluster.kubectl(
    ["create", "-f", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items: WEBHOOK_OBJECTS }),
  );
  for (const name of ACCOUNTS)
    await accountWith(cluster, ["list workfloweventbindings", "get workflowtemplates", "create workflows"], { name });
  const acting = { apiGroups: [""], resources: ["serviceaccounts/token"], verbs: ["create"], resourceNames: ACCOUNTS };
  server = await serverFor(cluster, {}, [], await kubeconfigOf(await accountWith(cluster, [...serverRules(), acting])));
  reader = server.as(await accountWith(cluster, ["* *"]));
});

describe.concurrent("on a server for a cluster", () => {
  receivesWebhooks(() => ({ namespace: cluster.namespace, sender: server.as(), reader }));
});

test("a binding that has failed has an Event", async () => {
  const failures = () =>
    api.list(`${cluster.path("events")}?fieldSelector=reason=WorkflowEventBindingError,involvedObject.name=pair.bad`);
  const [event] = await waitFor("the Event", async () => ((await failures()).length > 0 ? failures() : undefined));
  expect(event.message).toContain('"absent"');
});

test("a sender who may not create runs starts none", async () => {
  const sender = server.as(await accountWith(cluster, ["list workfloweventbindings", "get workflowtemplates"]));
  const answer = await sender.send("POST", `/api/v1/events/${cluster.namespace}/github`, { ref: "main" });
  expect(answer).toMatchObject({ status: 500, body: { message: expect.stringContaining("may not create workflows") } });
});
