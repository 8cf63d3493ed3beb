import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { temporaryFile } from "../support/cli.ts";

/** Serves until the test ends. Resolves to its address. */
export async function listen(handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export function kubeconfigFile(server, { cluster = {}, user = {} } = {}) {
  const kubeconfig = {
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace: "ci" } }],
    clusters: [{ name: "test", cluster: { server, "insecure-skip-tls-verify": true, ...cluster } }],
    users: [{ name: "test", user }],
  };
  return temporaryFile(kubeconfig, "kubeconfig");
}
