// The default StorageClass: a folder for each claim, removed when the claim goes.
import { chmod, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { insist, STATE_FOLDER, watch } from "./client.ts";

const STORAGE_CLASS = "local";
const PROVISIONER = "testcluster.local/folder";
const VOLUMES = "/api/v1/persistentvolumes";

const unboundClaimSchema = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string(), uid: z.string() }),
  spec: z.object({
    storageClassName: z.literal(STORAGE_CLASS),
    volumeName: z.never().optional(),
    accessModes: z.array(z.string()),
    resources: z.object({ requests: z.record(z.string(), z.string()) }),
  }),
});

const releasedVolumeSchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({ storageClassName: z.literal(STORAGE_CLASS) }),
  status: z.object({ phase: z.literal("Released") }),
});

// The folder follows from the volume's name, so a volume that someone else made cannot point the removal elsewhere.
function folderOf(volumeName: string): string {
  return join(STATE_FOLDER, "volumes", volumeName);
}

async function provision({ metadata, spec }: z.infer<typeof unboundClaimSchema>): Promise<void> {
  const name = `pvc-${metadata.uid}`;
  const path = folderOf(name);
  await mkdir(path, { recursive: true });
  await chmod(path, 0o777);
  await insist("POST", VOLUMES, {
    metadata: { name, annotations: { "pv.kubernetes.io/provisioned-by": PROVISIONER } },
    spec: {
      accessModes: spec.accessModes,
      capacity: spec.resources.requests,
      claimRef: metadata,
      hostPath: { path },
      persistentVolumeReclaimPolicy: "Delete",
      storageClassName: STORAGE_CLASS,
    },
  });
}

async function reclaim({ metadata }: z.infer<typeof releasedVolumeSchema>): Promise<void> {
  await rm(folderOf(metadata.name), { recursive: true, force: true });
  await insist("DELETE", `${VOLUMES}/${metadata.name}`);
}

await insist("POST", "/apis/storage.k8s.io/v1/storageclasses", {
  metadata: { name: STORAGE_CLASS, annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  provisioner: PROVISIONER,
});
await Promise.all([
  watch("/api/v1/persistentvolumeclaims", unboundClaimSchema, provision),
  watch(VOLUMES, releasedVolumeSchema, reclaim),
]);
