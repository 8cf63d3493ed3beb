// The flags of `install`, `uninstall` and `controller`. Without `namespace`, each of them means every namespace.
import type { Address } from "../../backends/kubernetes/health/endpoints.ts";
import type { ClusterOptions } from "../options.ts";

export interface AssignmentOptions extends ClusterOptions {
  readonly controllerNamespace?: string;
}

interface ServingOptions extends AssignmentOptions {
  readonly config?: string;
  readonly image?: string;
  readonly korifi?: boolean;
  readonly takeOver?: boolean;
  /** In milliseconds. */
  readonly leaseDuration?: number;
}

export interface InstallOptions extends ServingOptions {
  readonly crdsOnly?: boolean;
  /** In milliseconds, as is `timeout`. */
  readonly retain?: number;
  readonly wait?: boolean;
  readonly timeout: number;
  readonly dryRun?: boolean;
}

export interface UninstallOptions extends AssignmentOptions {
  readonly image?: string;
  readonly deleteCrds?: boolean;
  readonly force?: boolean;
  /** In milliseconds. */
  readonly timeout: number;
  readonly yes?: boolean;
  readonly dryRun?: boolean;
}

export interface ControllerOptions extends ServingOptions {
  readonly leaderElect: "true" | "false";
  readonly listen?: Address;
  readonly logLevel: "info" | "warn" | "error";
}
