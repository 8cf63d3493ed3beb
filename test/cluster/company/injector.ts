// A real admission webhook, which adds containers to the pods of one namespace as a service mesh does.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { TestContext } from "vitest";
import { API_ADDRESS } from "../../../tools/testcluster/cluster.ts";
import { outputOf } from "../../../tools/testcluster/process.ts";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import type { TestNamespace } from "../../support/cluster/fixture.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { barePod } from "../verdicts/support.ts";

const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

/** The labels of the pods that are changed. */
export const INJECTED = { "example.com/inject": "true" };

/** `patch` is a JSON patch of a pod. Returns once it is in force. */
export async function inject(context: TestContext, cluster: TestNamespace, patch: object[]) {
  const credentials = await selfSigned();
  const answer = async (incoming: IncomingMessage, outgoing: ServerResponse) => {
    const { request, ...review } = (await json(incoming)) as { request: { uid: string } };
    const response = { uid: request.uid, allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(patch)) };
    outgoing.setHeader("Content-Type", "application/json").end(JSON.stringify({ ...review, response }));
  };
  const server = createServer(credentials, (incoming, outgoing) => {
    answer(incoming, outgoing).catch(() => outgoing.destroy());
  });
  await once(server.listen(0, API_ADDRESS), "listening");
  context.onTestFinished(async () => {
    await api.delete(`${WEBHOOKS}/${cluster.namespace}`);
    server.close().closeAllConnections();
  });
  const webhook = {
    name: "inject.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: {
      url: `https://${API_ADDRESS}:${(server.address() as AddressInfo).port}`,
      caBundle: credentials.cert.toString("base64"),
    },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] }],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": cluster.namespace } },
    objectSelector: { matchLabels: INJECTED },
  };
  await api.create(WEBHOOKS, { metadata: { name: cluster.namespace }, webhooks: [webhook] });

  // A patch can add only to a list that is there.
  const probe = barePod({}, { initContainers: barePod({ name: "first" }).spec.containers });
  const isInForce = async () => {
    const metadata = { ...probe.metadata, labels: INJECTED };
    const { spec } = await api.create(`${cluster.path("pods")}?dryRun=All`, { ...probe, metadata });
    return spec.containers.length > 1 || spec.securityContext?.runAsUser !== undefined;
  };
  await waitFor("the webhook to be in force", isInForce, PATIENCE);
}

async function selfSigned() {
  const folder = temporaryFolder();
  const [key, cert] = [join(folder, "key"), join(folder, "cert")];
  const subject = ["-subj", "/CN=injector", "-addext", `subjectAltName=IP:${API_ADDRESS}`];
  const algorithm = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
  await outputOf("openssl", ["req", "-x509", ...algorithm, ...subject, "-keyout", key, "-out", cert]);
  return { key: readFileSync(key), cert: readFileSync(cert) };
}
