// What is done to a cluster as a whole, for one caller: the audit, installing and removing, and running the controller.
// It keeps the promises of `RunService`, and loads the code for a request when it is made.
import { join, resolve } from "node:path";
import type { ClusterCaller } from "../backends/backend.ts";
import type { AuditOptions } from "../backends/kubernetes/audit/audit.ts";
import type { FixOptions } from "../backends/kubernetes/audit/fix/fix.ts";
import type { Outcome } from "../backends/kubernetes/audit/fix/fixer.ts";
import type { LoadedConfig } from "../backends/kubernetes/config-file.ts";
import {
  checkClusterOptions,
  type Cluster,
  type ClusterChoice,
  connect,
  type ServingChoice,
  withAdvice,
} from "../backends/kubernetes/connect.ts";
import type { InstallOptions } from "../backends/kubernetes/install.ts";
import type { UninstallOptions } from "../backends/kubernetes/install/removal/plan.ts";
import type { ControllerOptions } from "../backends/kubernetes/serve.ts";
import { findHome } from "../backends/local/home.ts";
import type { AuditReport, Finding } from "../model/audit.ts";
import { type Feedback, UNATTENDED } from "../model/feedback.ts";
import type { Source } from "../model/input/documents.ts";
import type { FileReport } from "../model/manifest/lint/files.ts";
import type { Rule } from "../model/manifest/problem.ts";

export type { ControllerOptions, FixOptions, InstallOptions, UninstallOptions };

export class AdminService {
  readonly #caller: ClusterCaller;
  readonly #feedback: Feedback;
  #connecting: Promise<Cluster> | undefined;

  constructor(caller: ClusterCaller, feedback: Partial<Feedback> = {}) {
    this.#caller = caller;
    this.#feedback = { ...UNATTENDED, ...feedback };
  }

  place(): Promise<Pick<Cluster, "context" | "server" | "namespace">> {
    return this.#onCluster(async ({ context, server, namespace }) => ({ context, server, namespace }));
  }

  async audit(options: Omit<AuditOptions, "namespace" | "instanceId"> = {}): Promise<AuditReport> {
    const { auditCluster } = await import("../backends/kubernetes/audit/audit.ts");
    const { allNamespaces, instanceId } = this.#caller;
    return this.#onCluster(({ client, namespace }) =>
      auditCluster(client, { ...options, namespace: allNamespaces ? undefined : namespace, instanceId }),
    );
  }

  /** The templates and schedules that are on the cluster. */
  async lint(silenced?: readonly Rule[]): Promise<FileReport[]> {
    const { lintCluster } = await import("../backends/kubernetes/lint.ts");
    const { allNamespaces } = this.#caller;
    return this.#onCluster(({ client, namespace }) =>
      lintCluster(client, allNamespaces ? undefined : namespace, silenced),
    );
  }

  /** Shows a plan, asks, and removes the leaks. */
  async fix(
    findings: readonly Finding[],
    options: Omit<FixOptions, "backupFolder">,
    folder?: string,
  ): Promise<Outcome[]> {
    const { fixLeaks } = await import("../backends/kubernetes/audit/fix/fix.ts");
    const stamp = new Date().toISOString().replaceAll(/[-:]|\.\d+/g, "");
    const backupFolder = resolve(folder ?? join(findHome(), "audit", stamp));
    return this.#onCluster((cluster) => fixLeaks(cluster, findings, { ...options, backupFolder }, this.#feedback));
  }

  /** The objects that `install` would apply. It needs no cluster, unless its configuration is there. */
  async manifests(given: InstallOptions): Promise<object[]> {
    const { manifestsFor, planInstallation } = await import("../backends/kubernetes/install.ts");
    const { options, written } = await this.#configured(given, given.config);
    return manifestsFor(planInstallation(options, written, this.#feedback.say), options);
  }

  async install(given: InstallOptions): Promise<void> {
    const { install, planInstallation } = await import("../backends/kubernetes/install.ts");
    const { options, written } = await this.#configured(given, given.config);
    const installation = planInstallation(options, written, this.#feedback.say);
    await this.#onCluster((cluster) => install(cluster, installation, options, this.#feedback.say));
  }

  async uninstall(given: UninstallOptions): Promise<void> {
    const { uninstall } = await import("../backends/kubernetes/uninstall.ts");
    const options = this.#forCaller(given);
    await this.#onCluster((cluster) => uninstall(cluster, options, this.#feedback));
  }

  /** Resolves once it has been interrupted. `settings` is a configuration file, or what one would hold. */
  async runController(
    settings: { file: Source | undefined } | { value: object },
    given: ControllerOptions,
  ): Promise<void> {
    const { serve } = await import("../backends/kubernetes/serve.ts");
    const { parseControllerConfig } = await import("../backends/kubernetes/controller/config.ts");
    const { options, config } =
      "file" in settings
        ? await this.#configured(given, settings.file)
        : { options: this.#forCaller(given), config: parseControllerConfig(settings.value) };
    await this.#onCluster((cluster) => serve(cluster, config, options));
  }

  async close(): Promise<void> {
    (await this.#connecting?.catch(() => undefined))?.transport.close();
  }

  async #configured<Options extends ServingChoice>(
    given: Options,
    file: Source | undefined,
  ): Promise<LoadedConfig & { options: Options }> {
    const { loadServingConfig } = await import("../backends/kubernetes/config-file.ts");
    const own = this.#forCaller(given);
    const loaded = await loadServingConfig(
      own,
      file,
      () => this.#onCluster(async (cluster) => cluster),
      this.#feedback.report,
    );
    return { ...loaded, options: { ...own, ...loaded.scope, isArgosInstance: own.instanceId === undefined } };
  }

  #forCaller<Options extends ClusterChoice>(given: Options): Options {
    const options = { ...given, ...this.#caller };
    checkClusterOptions(options);
    return options;
  }

  async #onCluster<T>(work: (cluster: Cluster) => Promise<T>): Promise<T> {
    const cluster = await (this.#connecting ??= connect(this.#caller, this.#feedback.report));
    return work(cluster).catch((error: unknown) => {
      throw withAdvice(error, cluster);
    });
  }
}
