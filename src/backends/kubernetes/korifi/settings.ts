// What an operator decides for every Korifi task.
import type { PodTemplate } from "./pod-template.ts";

export interface KorifiSettings {
  /** How long a finished task's pod, and so its log, is kept. */
  readonly podTtlMs: number;
  /** Unset leaves it to the engine. */
  readonly startGracePeriodMs: number | undefined;
  /** For an image that would run as root. */
  readonly runAsUser: number;
  /** By name. The kubelet cannot tell that a user is not root unless it has a number. */
  readonly userIds: ReadonlyMap<string, number>;
  readonly podTemplate: PodTemplate;
}

export const DEFAULT_KORIFI_SETTINGS: KorifiSettings = {
  podTtlMs: 24 * 3_600_000,
  startGracePeriodMs: undefined,
  runAsUser: 65_534,
  userIds: new Map([
    ["nobody", 65_534],
    ["nonroot", 65_532],
  ]),
  podTemplate: {},
};
