import * as z from "zod";
import {
  flag,
  integer,
  integerOrText,
  listOf,
  object,
  objects,
  quantities,
  quantity,
  requiredInteger,
  requiredText,
  text,
  texts,
} from "../fields.ts";
import { keySelector } from "./meta.ts";

export const fieldRef = object({ apiVersion: text, fieldPath: requiredText });
export const resourceFieldRef = object({ containerName: text, resource: requiredText, divisor: quantity });

export const envVarSchema = z.strictObject({
  name: requiredText,
  value: text,
  valueFrom: object({
    fieldRef,
    resourceFieldRef,
    configMapKeyRef: keySelector,
    secretKeyRef: keySelector,
    fileKeyRef: object({ volumeName: requiredText, path: requiredText, key: requiredText, optional: flag }),
  }),
});

export const volumeMountSchema = z.strictObject({
  name: requiredText,
  mountPath: requiredText,
  readOnly: flag,
  recursiveReadOnly: text,
  subPath: text,
  subPathExpr: text,
  mountPropagation: text,
});

export const resources = object({
  limits: quantities,
  requests: quantities,
  claims: objects({ name: requiredText, request: text }),
});

const profile = object({ type: requiredText, localhostProfile: text });

/** What a container's security context has in common with a pod's. */
export const sharedSecurityFields = {
  runAsUser: integer,
  runAsGroup: integer,
  runAsNonRoot: flag,
  seLinuxOptions: object({ user: text, role: text, type: text, level: text }),
  windowsOptions: object({
    gmsaCredentialSpecName: text,
    gmsaCredentialSpec: text,
    runAsUserName: text,
    hostProcess: flag,
  }),
  seccompProfile: profile,
  appArmorProfile: profile,
};

const actions = {
  exec: object({ command: texts }),
  httpGet: object({
    path: text,
    port: integerOrText,
    host: text,
    scheme: text,
    httpHeaders: objects({ name: requiredText, value: requiredText }),
  }),
  tcpSocket: object({ port: integerOrText, host: text }),
};

const probe = object({
  ...actions,
  grpc: object({ port: requiredInteger, service: text }),
  initialDelaySeconds: integer,
  timeoutSeconds: integer,
  periodSeconds: integer,
  successThreshold: integer,
  failureThreshold: integer,
  terminationGracePeriodSeconds: integer,
});

const lifecycleHandler = object({ ...actions, sleep: object({ seconds: requiredInteger }) });
const envSource = object({ name: text, optional: flag });

export const containerSchema = z.strictObject({
  name: requiredText,
  image: text,
  imagePullPolicy: text,
  command: texts,
  args: texts,
  workingDir: text,
  env: listOf(envVarSchema),
  envFrom: objects({ prefix: text, configMapRef: envSource, secretRef: envSource }),
  ports: objects({ name: text, containerPort: requiredInteger, hostPort: integer, hostIP: text, protocol: text }),
  resources,
  resizePolicy: objects({ resourceName: requiredText, restartPolicy: requiredText }),
  restartPolicy: text,
  restartPolicyRules: objects({
    action: requiredText,
    exitCodes: object({ operator: requiredText, values: listOf(requiredInteger) }),
  }),
  volumeMounts: listOf(volumeMountSchema),
  volumeDevices: objects({ name: requiredText, devicePath: requiredText }),
  livenessProbe: probe,
  readinessProbe: probe,
  startupProbe: probe,
  lifecycle: object({ postStart: lifecycleHandler, preStop: lifecycleHandler, stopSignal: text }),
  terminationMessagePath: text,
  terminationMessagePolicy: text,
  securityContext: object({
    ...sharedSecurityFields,
    capabilities: object({ add: texts, drop: texts }),
    privileged: flag,
    readOnlyRootFilesystem: flag,
    allowPrivilegeEscalation: flag,
    procMount: text,
  }),
  stdin: flag,
  stdinOnce: flag,
  tty: flag,
});
