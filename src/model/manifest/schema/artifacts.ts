import * as z from "zod";
import { flag, integer, marker, object, objects, requiredText, text, texts } from "./fields.ts";
import { keySelector, labelsAndAnnotations } from "./kubernetes/meta.ts";

const credentials = { usernameSecret: keySelector, passwordSecret: keySelector };
const accessKeys = { accessKeySecret: keySelector, secretKeySecret: keySelector, useSDKCreds: flag };

export const artifactLocationFields = {
  archiveLogs: flag,
  s3: object({
    ...accessKeys,
    endpoint: text,
    bucket: text,
    key: text,
    region: text,
    insecure: flag,
    addressingStyle: text,
    sessionTokenSecret: keySelector,
    caSecret: keySelector,
    roleARN: text,
    createBucketIfNotPresent: object({ objectLocking: flag }),
    encryptionOptions: object({
      kmsKeyId: text,
      kmsEncryptionContext: text,
      enableEncryption: flag,
      serverSideCustomerKeySecret: keySelector,
    }),
  }),
  git: object({
    ...credentials,
    repo: requiredText,
    revision: text,
    branch: text,
    singleBranch: flag,
    depth: integer,
    fetch: texts,
    sshPrivateKeySecret: keySelector,
    insecureIgnoreHostKey: flag,
    insecureSkipTLS: flag,
    disableSubmodules: flag,
  }),
  http: object({
    url: requiredText,
    headers: objects({ name: requiredText, value: requiredText }),
    saveStreamViaFile: flag,
    auth: object({
      basicAuth: object(credentials),
      clientCert: object({ clientCertSecret: keySelector, clientKeySecret: keySelector }),
      oauth2: object({
        clientIDSecret: keySelector,
        clientSecretSecret: keySelector,
        tokenURLSecret: keySelector,
        scopes: texts,
        endpointParams: objects({ key: requiredText, value: text }),
      }),
    }),
  }),
  raw: object({ data: requiredText }),
  artifactory: object({ ...credentials, url: requiredText }),
  hdfs: object({
    addresses: texts,
    path: requiredText,
    force: flag,
    hdfsUser: text,
    dataTransferProtection: text,
    krbCCacheSecret: keySelector,
    krbKeytabSecret: keySelector,
    krbConfigConfigMap: keySelector,
    krbUsername: text,
    krbRealm: text,
    krbServicePrincipalName: text,
  }),
  oss: object({
    ...accessKeys,
    endpoint: text,
    bucket: text,
    key: text,
    createBucketIfNotPresent: flag,
    securityToken: text,
    lifecycleRule: object({ markInfrequentAccessAfterDays: integer, markDeletionAfterDays: integer }),
  }),
  gcs: object({ bucket: text, key: text, serviceAccountKeySecret: keySelector }),
  azure: object({ endpoint: text, container: text, blob: text, accountKeySecret: keySelector, useSDKCreds: flag }),
  plugin: object({ name: text, configuration: text, connectionTimeoutSeconds: integer, key: text }),
};

export const STORES = Object.keys(artifactLocationFields).filter((field) => field !== "archiveLogs");

export const artifactGCFields = {
  strategy: z.enum(["OnWorkflowCompletion", "OnWorkflowDeletion", "Never"]).optional(),
  podMetadata: labelsAndAnnotations,
  serviceAccountName: text,
};

export const artifactSchema = z.strictObject({
  ...artifactLocationFields,
  name: text,
  path: text,
  mode: integer,
  recurseMode: flag,
  from: text,
  fromExpression: text,
  subPath: text,
  optional: flag,
  globalName: text,
  archive: object({ tar: object({ compressionLevel: integer }), zip: marker, none: marker }),
  artifactGC: object(artifactGCFields),
  deleted: flag,
});

export const artifactLocationSchema = z.strictObject(artifactLocationFields);

/** Where a workflow's artifacts go unless they say otherwise. */
export const artifactRepositorySchema = z.strictObject({
  archiveLogs: flag,
  s3: object({ ...artifactLocationFields.s3.unwrap().shape, keyFormat: text, keyPrefix: text }),
  gcs: object({ ...artifactLocationFields.gcs.unwrap().shape, keyFormat: text }),
  oss: object({ ...artifactLocationFields.oss.unwrap().shape, keyFormat: text }),
  azure: object({ ...artifactLocationFields.azure.unwrap().shape, blobNameFormat: text }),
  artifactory: object({ ...credentials, repoURL: text, keyFormat: text }),
});

export type Artifact = z.infer<typeof artifactSchema>;
export type ArtifactLocation = z.infer<typeof artifactLocationSchema>;
export type ArtifactRepository = z.infer<typeof artifactRepositorySchema>;
