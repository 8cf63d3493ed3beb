// The Kubernetes types that a workflow embeds, as the rest of the program sees them.
import type * as z from "zod";
import type { containerSchema, envVarSchema, volumeMountSchema } from "./kubernetes/container.ts";
import type { labelSelectorSchema, objectMetaSchema } from "./kubernetes/meta.ts";
import type { podSpecSchema } from "./kubernetes/pod.ts";
import type { persistentVolumeClaimSchema, volumeSchema } from "./kubernetes/volume.ts";

export type ObjectMeta = z.infer<typeof objectMetaSchema>;
export type LabelSelector = z.infer<typeof labelSelectorSchema>;
export type EnvVar = z.infer<typeof envVarSchema>;
export type VolumeMount = z.infer<typeof volumeMountSchema>;
export type Container = z.infer<typeof containerSchema>;
export type Volume = z.infer<typeof volumeSchema>;
export type PersistentVolumeClaim = z.infer<typeof persistentVolumeClaimSchema>;
export type PodSpec = z.infer<typeof podSpecSchema>;
