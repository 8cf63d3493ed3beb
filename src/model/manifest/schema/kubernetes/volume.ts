import * as z from "zod";
import {
  anyObject,
  flag,
  integer,
  object,
  objects,
  quantities,
  quantity,
  requiredText,
  text,
  textMap,
  texts,
} from "../fields.ts";
import { fieldRef, resourceFieldRef } from "./container.ts";
import { labelSelector, localReference, objectMetaSchema } from "./meta.ts";

const dataSource = { apiGroup: text, kind: requiredText, name: requiredText };

const claimSpec = object({
  accessModes: texts,
  resources: object({ limits: quantities, requests: quantities }),
  selector: labelSelector,
  storageClassName: text,
  volumeAttributesClassName: text,
  volumeMode: text,
  volumeName: text,
  dataSource: object(dataSource),
  dataSourceRef: object({ ...dataSource, namespace: text }),
});

export const persistentVolumeClaimSchema = z.strictObject({
  apiVersion: text,
  kind: text,
  metadata: objectMetaSchema.optional(),
  spec: claimSpec,
  status: anyObject,
});

const keysToPaths = objects({ key: requiredText, path: requiredText, mode: integer });
const downwardFiles = objects({ path: requiredText, fieldRef, resourceFieldRef, mode: integer });
const projectedKeys = object({ name: text, items: keysToPaths, optional: flag });

export const volumeSchema = z.strictObject({
  name: requiredText,
  emptyDir: object({ medium: text, sizeLimit: quantity }),
  persistentVolumeClaim: object({ claimName: requiredText, readOnly: flag }),
  configMap: object({ name: text, items: keysToPaths, defaultMode: integer, optional: flag }),
  secret: object({ secretName: text, items: keysToPaths, defaultMode: integer, optional: flag }),
  downwardAPI: object({ items: downwardFiles, defaultMode: integer }),
  projected: object({
    defaultMode: integer,
    sources: objects({
      configMap: projectedKeys,
      secret: projectedKeys,
      downwardAPI: object({ items: downwardFiles }),
      serviceAccountToken: object({ audience: text, expirationSeconds: integer, path: requiredText }),
      clusterTrustBundle: anyObject,
      podCertificate: anyObject,
    }),
  }),
  hostPath: object({ path: requiredText, type: text }),
  ephemeral: object({ volumeClaimTemplate: object({ metadata: objectMetaSchema.optional(), spec: claimSpec }) }),
  csi: object({
    driver: requiredText,
    readOnly: flag,
    fsType: text,
    volumeAttributes: textMap,
    nodePublishSecretRef: localReference,
  }),
  nfs: object({ server: requiredText, path: requiredText, readOnly: flag }),
  image: object({ reference: text, pullPolicy: text }),
  // The drivers that CSI replaces go to the API server as they are written.
  awsElasticBlockStore: anyObject,
  azureDisk: anyObject,
  azureFile: anyObject,
  cephfs: anyObject,
  cinder: anyObject,
  fc: anyObject,
  flexVolume: anyObject,
  flocker: anyObject,
  gcePersistentDisk: anyObject,
  gitRepo: anyObject,
  glusterfs: anyObject,
  iscsi: anyObject,
  photonPersistentDisk: anyObject,
  portworxVolume: anyObject,
  quobyte: anyObject,
  rbd: anyObject,
  scaleIO: anyObject,
  storageos: anyObject,
  vsphereVolume: anyObject,
});
