// The server's Deployment and Service.
import { type Installation, deploymentSpec, CONFIG_PATH, HEALTH_PORT } from "./deployment.ts";
import { serverLabels, serverNameOf } from "./identity.ts";

const PORT = 2746;
const TLS_FOLDER = "/etc/wakeless-tls";
/** Until the Service has stopped sending requests to a pod that is going. */
const FAREWELL_SECONDS = 5;

export function serverDeploymentSpec(installation: Installation): object {
  const { instanceId, served, home, server: { tlsSecret } = {} } = installation;
  const name = serverNameOf(instanceId);
  const hosts = ["", `.${home}`, `.${home}.svc`, `.${home}.svc.cluster.local`].map((domain) => name + domain);
  const args = [
    "server",
    `--config=${CONFIG_PATH}`,
    "--address=0.0.0.0",
    `--listen=:${HEALTH_PORT}`,
    `--keys-secret=${name}`,
    ...(served === undefined ? ["--all-namespaces", `--controller-namespace=${home}`] : [`--namespace=${served}`]),
    ...(instanceId === undefined ? [] : [`--instance-id=${instanceId}`]),
    ...(tlsSecret === undefined
      ? hosts.map((host) => `--tls-name=${host}`)
      : [`--tls-cert=${TLS_FOLDER}/tls.crt`, `--tls-key=${TLS_FOLDER}/tls.key`]),
  ];
  return deploymentSpec(installation, {
    account: name,
    labels: serverLabels(instanceId),
    container: { name: "server", args, lifecycle: { preStop: { sleep: { seconds: FAREWELL_SECONDS } } } },
    ports: [{ name: "https", containerPort: PORT }],
    secret: tlsSecret === undefined ? undefined : { name: tlsSecret, mountPath: TLS_FOLDER },
  });
}

export function serviceSpec({ instanceId }: Installation): object {
  return {
    selector: serverLabels(instanceId),
    ports: [{ name: "https", port: PORT, targetPort: "https", appProtocol: "https" }],
  };
}
