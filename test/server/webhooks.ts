// What every server does with a webhook's deliveries.
import { createHmac, randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { waitFor } from "../support/cli.ts";
import { argoObject, type Client, INSTANT } from "../support/server.ts";
import { inputs, parameters, SHELL_IMAGE } from "../support/workflows.ts";

const signature = (body: string, secret: string) => `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;

/** The headers with which each sender proves a delivery, and names it. */
const SENDERS = {
  github: (body, secret, id) => ({ "X-Hub-Signature-256": signature(body, secret), "X-GitHub-Delivery": id }),
  gitlab: (_, secret, id) => ({ "X-Gitlab-Token": secret, "X-Hook-UUID": "as-secret", "Idempotency-Key": id }),
  bitbucket: (body, secret, id) => ({ "X-Hub-Signature": signature(body, secret), "X-Request-UUID": id }),
  bitbucketserver: (body, secret, id) => ({ "X-Hub-Signature": signature(body, secret), "X-Request-Id": id }),
};
export const ACCOUNTS = Object.keys(SENDERS);

const binding = (name: string, template: string, submit = {}) =>
  argoObject("WorkflowEventBinding", name, {
    event: { selector: `discriminator == "${name.split(".")[0]}" && payload.ref != "skip"` },
    submit: { workflowTemplateRef: { name: template }, ...submit },
  });

const ECHO = {
  entrypoint: "main",
  arguments: parameters({ message: "", built: "<{{workflow.parameters.message}}>" }),
  templates: [
    {
      name: "main",
      ...inputs("message"),
      container: {
        image: SHELL_IMAGE,
        command: ["printf", "%s\\n"],
        args: [
          "{{inputs.parameters.message}}",
          "{{workflow.parameters.built}}",
          "{{workflow.annotations.note}}",
          "{{workflow.annotations.headers}}",
        ],
      },
    },
  ],
};

export const WEBHOOK_OBJECTS = [
  {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "argo-workflows-webhook-clients" },
    stringData: {
      ...Object.fromEntries(ACCOUNTS.map((type) => [type, `type: ${type}\nsecret: of-${type}\n`])),
      empty: 'type: gitlab\nsecret: ""',
    },
  },
  argoObject("WorkflowTemplate", "instant", INSTANT),
  argoObject("WorkflowTemplate", "fleeting", { ...INSTANT, ttlStrategy: { secondsAfterCompletion: 0 } }),
  argoObject("WorkflowTemplate", "echo", ECHO),
  ...ACCOUNTS.map((type) => binding(type, "instant")),
  binding("fleeting", "fleeting"),
  binding("pair.good", "instant"),
  binding("pair.bad", "absent"),
  binding("text", "echo", {
    metadata: {
      name: '"text-" + payload.id',
      labels: { branch: "payload.ref" },
      annotations: {
        note: "payload.message",
        headers: 'toJSON("x-gitlab-token" in metadata || "x-hook-uuid" in metadata)',
      },
    },
    arguments: { parameters: [{ name: "message", valueFrom: { event: "payload.message" } }] },
  }),
];

/** The server has `WEBHOOK_OBJECTS` in that namespace. `sender` has no credential, and `reader` may read all. */
export function receivesWebhooks(site: () => { namespace: string; sender: Client; reader: Client }) {
  function deliver(
    discriminator: string,
    payload: object | string,
    { type = "github", secret = `of-${type}`, id = randomUUID() } = {},
  ) {
    const body = typeof payload === "string" ? payload : JSON.stringify(payload);
    return site().sender.send(
      "POST",
      `/api/v1/events/${site().namespace}/${discriminator}`,
      body,
      SENDERS[type](body, secret, id),
    );
  }
  async function runsOf(name: string) {
    const selector = `workflows.argoproj.io/workflow-event-binding=${name}`;
    return (await site().reader.get(`workflows/${site().namespace}?listOptions.labelSelector=${selector}`)).items;
  }
  const runCount = (name: string, count: number) =>
    waitFor(`${count} runs of ${name}`, async () => (await runsOf(name)).length >= count);

  test.for(ACCOUNTS)(
    "a delivery from %s starts one run however often it comes, and a forged one none",
    async (type) => {
      const [id, push] = [randomUUID(), { ref: "main" }];
      for (const secret of ["wrong", ""]) expect((await deliver(type, push, { type, secret })).status).toBe(401);
      expect((await deliver(type, { ref: "skip" }, { type })).status).toBe(200);
      const answers = await Promise.all([1, 2, 3].map(() => deliver(type, push, { type, id })));
      expect(answers.map(({ status, body }) => [status, body])).toEqual([
        [200, {}],
        [200, {}],
        [200, {}],
      ]);
      await deliver(type, `payload=${encodeURIComponent(JSON.stringify(push))}`, { type });
      await runCount(type, 2);
      for (const run of await runsOf(type)) expect((await site().reader.settled(run)).status.phase).toBe("Succeeded");
      expect(
        (await runsOf(type)).map(({ metadata }) => metadata.labels["workflows.argoproj.io/creator"].endsWith(type)),
      ).toEqual([true, true]);
    },
  );

  test("a delivery that comes again after its run has expired starts none", async () => {
    const { reader, namespace } = site();
    const id = randomUUID();
    const noted = async () =>
      (await reader.get(`workflow-event-bindings/${namespace}?namePattern=fleeting`)).items[0].metadata;
    expect((await deliver("fleeting", { ref: "main" }, { id })).status).toBe(200);
    const { resourceVersion, annotations } = await noted();
    const path = `/api/v1/workflows/${namespace}/fleeting-${annotations["wakeless.dev/deliveries"]}`;
    await waitFor("the run to expire", async () => (await reader.send("GET", path)).status === 404);
    expect((await deliver("fleeting", { ref: "main" }, { id })).status).toBe(200);
    expect([(await reader.send("GET", path)).status, (await noted()).resourceVersion]).toEqual([404, resourceVersion]);
  });

  test("a binding that fails makes the answer 500, and a repeat does not start the others again", async () => {
    const id = randomUUID();
    for (const _ of [1, 2]) {
      const answer = await deliver("pair", { ref: "main" }, { id });
      expect(answer).toMatchObject({
        status: 500,
        body: { code: 13, message: expect.stringMatching(/"pair.bad".*"absent"/) },
      });
    }
    await runCount("pair.good", 1);
    expect(await runsOf("pair.good")).toHaveLength(1);
  });

  test("a payload's text stays text, also in a run that is submitted again", async () => {
    const { reader, namespace } = site();
    const message = "{{workflow.name}} {{=sprig.nothing(1)}} {{workflow.absent}} $(HOME) $$";
    expect(await deliver("text", { id: "1", ref: "main", message }, { type: "gitlab" })).toMatchObject({ status: 200 });
    const run = await reader.settled({ metadata: { namespace, name: "text-1" } });
    expect([run.status.phase, run.metadata.labels.branch], run.status.message).toEqual(["Succeeded", "main"]);
    const again = await reader.settled(await reader.change(run, "resubmit"));
    for (const each of [run, again])
      expect(await reader.logs(each)).toEqual([message, `<${message}>`, message, "false"]);
    const clash = await deliver("text", { id: "1", ref: "main", message: "another" });
    expect(clash).toMatchObject({ status: 500, body: { message: expect.stringContaining("already exists") } });
  });

  test("a delivery that is too large, or is not JSON, is refused", async () => {
    expect((await deliver("github", " ".repeat(2 * 1024 * 1024 + 1))).status).toBe(413);
    expect(await deliver("github", "ref=main")).toMatchObject({
      status: 400,
      body: { message: expect.stringContaining("must be JSON") },
    });
  });
}
