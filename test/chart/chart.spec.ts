import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { outputOf } from "../../tools/testcluster/process.ts";
import { runCli, temporaryFile } from "../support/cli.ts";

const IMAGE = "registry.test/wakeless:1";
const CONFIG = {
  images: { usePullSecrets: true },
  workflowDefaults: { spec: { podGC: { strategy: "OnPodSuccess" } } },
};

const TEAM = {
  archive: { urlSecret: { name: "database", key: "url" } },
  sso: {
    issuer: "https://login.test",
    clientId: { name: "oidc", key: "id" },
    clientSecret: { name: "oidc", key: "secret" },
    redirectUrl: "https://wakeless.test/oauth2/callback",
  },
};

const HELM_VERSION = "4.2.0";
const HELM_FOLDER = resolve(`node_modules/.cache/helm-${HELM_VERSION}`);

/** Set HELM to use one that you have. */
const helm = process.env.HELM ?? `${HELM_FOLDER}/bin/helm`;

beforeAll(async () => {
  if (process.env.HELM || existsSync(helm)) return;
  await outputOf("micromamba", [
    "create",
    "-y",
    "-q",
    "-p",
    HELM_FOLDER,
    "-c",
    "conda-forge",
    `kubernetes-helm=${HELM_VERSION}`,
  ]);
});

async function render(namespace, values) {
  const file = temporaryFile({ image: IMAGE, ...values }, "values.yaml");
  const text = await outputOf(helm, [
    "template",
    "any",
    "charts/wakeless",
    "--include-crds",
    "-n",
    namespace,
    "-f",
    file,
  ]);
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

/** Leaves out what must differ: who manages an object, and the order of the configuration's keys. */
function comparable(objects) {
  const entries = objects.map((object) => {
    const { kind, metadata, data, spec } = object;
    if (kind !== "CustomResourceDefinition") delete metadata.labels["app.kubernetes.io/managed-by"];
    if (kind === "ConfigMap") data["config.json"] = JSON.parse(data["config.json"]);
    if (kind === "Deployment") spec.template.metadata.annotations["wakeless.dev/config-digest"] &&= "some digest";
    return [`${kind} ${metadata.name}`, object];
  });
  return Object.fromEntries(entries);
}

test.concurrent.each([
  ["the defaults", "wakeless", {}, []],
  [
    "one namespace",
    "123",
    { singleNamespace: true, takeOver: true, retain: "7d", leaseDurationSeconds: 60 },
    ["-n", "123", "--take-over", "--retain", "7d", "--lease-duration", "1m"],
  ],
  [
    "an instance with a configuration and tasks",
    "tools",
    { instanceId: "Team_A.1", korifi: true, retain: "90m", config: CONFIG },
    [
      "--controller-namespace=tools",
      "--instance-id=Team_A.1",
      "--korifi",
      "--retain=90m",
      "--config",
      temporaryFile(CONFIG),
    ],
  ],
  ["a server", "wakeless", { server: { enabled: true } }, ["--server"]],
  [
    "a team's server in one namespace",
    "ci",
    { singleNamespace: true, instanceId: "X".repeat(63), config: TEAM, server: { enabled: true, tlsSecret: "cert" } },
    [
      "-n",
      "ci",
      "--instance-id",
      "X".repeat(63),
      "--server",
      "--server-tls-secret=cert",
      "--config",
      temporaryFile(TEAM),
    ],
  ],
])("the chart gives the objects that `install` gives, for %s", async (_, namespace, values, flags) => {
  const [rendered, { stdout }] = await Promise.all([
    render(namespace, values),
    runCli(["install", "--dry-run", "--image", IMAGE, ...flags]),
  ]);
  // Helm makes the namespace itself, and leaves Korifi's own objects to `install --korifi`.
  const expected = parse(stdout).items.filter(
    ({ kind, metadata }) => kind !== "Namespace" && !/task/.test(metadata.name),
  );
  expect(expected.map(({ kind }) => kind)).toContain("Deployment");
  expect(comparable(rendered)).toEqual(comparable(expected));
});

test.concurrent(
  "the chart hands the alerts to the Prometheus operator, and refuses values that make no sense",
  async () => {
    const objects = await render("wakeless", { prometheusOperator: { enabled: true, labels: { release: "stack" } } });
    expect(objects.find(({ kind }) => kind === "PrometheusRule")).toMatchObject({
      metadata: { name: "wakeless", labels: { release: "stack" } },
      spec: parse(readFileSync("charts/wakeless/alerts.yaml", "utf8")),
    });
    await expect(render("wakeless", { image: "" })).rejects.toThrow("set `image`");
    const archive = { url: "postgres://me:secret@db/runs" };
    await expect(render("wakeless", { config: { archive } })).rejects.toThrow("has a password");
    await expect(render("wakeless", { instanceID: "blue" })).rejects.toThrow("instanceID");
  },
);
