// A namespace with a controller of its own, and the objects that rows need in it.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { DirectApi, pathOf } from "../testcluster/direct-api.ts";
import { createNamespace, removeNamespace } from "../testcluster/namespaces.ts";
import type { ObjectStore } from "../testcluster/object-store.ts";
import { loadOwnImage } from "../testcluster/own-image.ts";
import { outputOf, type RunningProcess, startProcess } from "../testcluster/process.ts";
import { STAND_IN_IMAGE_SETTINGS } from "../testcluster/stand-ins.ts";

const RBAC_GROUP = "rbac.authorization.k8s.io";

export interface Site {
  readonly api: DirectApi;
  readonly namespace: string;
  /** The flags that point `kubectl` or `wakeless` at the namespace. */
  readonly target: readonly string[];
  readonly controller: RunningProcess;
  /** Applies the file, once however many rows need it. */
  supply(file: string): Promise<void>;
  /** Lets the namespace's service accounts do what resource templates ask for, in the namespace alone. */
  grantApiRights(): Promise<void>;
  close(): Promise<void>;
}

/** With `store`, the controller also gets an artifact repository and Wakeless's own image. */
export async function openSite(
  kubeconfig: string,
  wakeless: string,
  store: (() => Promise<ObjectStore>) | undefined,
): Promise<Site> {
  const api = new DirectApi(kubeconfig);
  const [image, repository] = await Promise.all([
    store && loadOwnImage(dirname(wakeless)),
    store?.(),
    outputOf(process.execPath, [wakeless, "install", "--crds-only", "--kubeconfig", kubeconfig]),
  ]);
  const namespace = await createNamespace(api, "wakeless-conformance");
  const target = ["--kubeconfig", kubeconfig, "-n", namespace];
  if (repository) await api.create(pathOf(namespace, "secrets"), repository.secret);

  const folder = await mkdtemp(join(tmpdir(), "wakeless-conformance-"));
  const config = join(folder, "config.json");
  const artifactRepository = repository && { s3: repository.s3 };
  await writeFile(config, JSON.stringify({ images: STAND_IN_IMAGE_SETTINGS, image, artifactRepository }));
  const flags = ["--config", config, "--leader-elect=false", ...target];
  const controller = startProcess(process.execPath, [wakeless, "controller", ...flags]);

  const supplied = new Map<string, Promise<string>>();
  async function supply(file: string): Promise<void> {
    // With a manager for each file, two files can add their keys to one ConfigMap.
    const how = [
      "--server-side",
      "--force-conflicts",
      "--validate=false",
      `--field-manager=${basename(file)}`,
      "-o",
      "name",
    ];
    if (!supplied.has(file)) supplied.set(file, outputOf("kubectl", ["apply", "-f", file, ...how, ...target]));
    await supplied.get(file);
  }

  async function grant(): Promise<void> {
    const metadata = { name: "resource-templates" };
    const rules = [{ apiGroups: ["", "batch", "argoproj.io"], resources: ["*"], verbs: ["*"] }];
    await api.create(pathOf(namespace, "roles"), { metadata, rules });
    await api.create(pathOf(namespace, "rolebindings"), {
      metadata,
      roleRef: { apiGroup: RBAC_GROUP, kind: "Role", name: metadata.name },
      subjects: [{ apiGroup: RBAC_GROUP, kind: "Group", name: `system:serviceaccounts:${namespace}` }],
    });
  }
  let granted: Promise<void> | undefined;

  async function close(): Promise<void> {
    controller.signal("SIGKILL");
    await controller.exit;
    await rm(folder, { recursive: true, force: true });
    const applied = await Promise.all(Array.from(supplied.values(), (output) => output.catch(() => "")));
    const clusterWide = applied.join("").match(/^clusterworkflowtemplate\S+$/gm);
    if (clusterWide) await outputOf("kubectl", ["delete", "--ignore-not-found", ...clusterWide, ...target]);
    await removeNamespace(api, namespace);
  }

  return { api, namespace, target, controller, supply, grantApiRights: () => (granted ??= grant()), close };
}
