// A cluster, for a server.
import type { ClusterCaller } from "../../backends/backend.ts";
import { readSecretText } from "../../backends/kubernetes/adapters/secrets.ts";
import { loadServingConfig } from "../../backends/kubernetes/config-file.ts";
import { connect, type ServingChoice } from "../../backends/kubernetes/connect.ts";
import type { SsoSettings } from "../../backends/kubernetes/controller/team-config.ts";
import { ClusterHost } from "../../backends/kubernetes/hosting/cluster-host.ts";
import type { Report } from "../../model/feedback.ts";
import type { Source } from "../../model/input/documents.ts";
import { messageOf } from "../../util/errors.ts";
import type { Logger } from "../../util/logger.ts";
import { RunIndex } from "./run-index.ts";
import type { Site } from "./session.ts";

export type { SsoSettings };

export interface ClusterSiteOptions extends Pick<ServingChoice, "controllerNamespace" | "configmap"> {
  readonly config?: Source | undefined;
  /** It is for the person who started it, and so means the context's namespace unless it is told otherwise. */
  readonly isPersonal: boolean;
  readonly report: Report;
  readonly log: Logger;
}

export interface ClusterSite extends Site {
  readonly host: ClusterHost;
  readonly context: string;
  readonly sso: SsoSettings | undefined;
  /** Of a Secret in its own namespace. */
  secretText(selector: SsoSettings["clientId"]): Promise<string>;
}

export async function openClusterSite(caller: ClusterCaller, options: ClusterSiteOptions): Promise<ClusterSite> {
  const { isPersonal, report, log } = options;
  const connection = await connect(caller, report);
  const { config, scope } = await loadServingConfig(
    { ...options, ...caller },
    options.config,
    async () => connection,
    report,
  );
  const namespace = isPersonal && !caller.allNamespaces ? connection.namespace : scope.namespace;
  const home = options.controllerNamespace ?? namespace ?? connection.namespace;
  const served = { ...caller, ...scope, namespace };
  const host = new ClusterHost(connection, { served, home, config, isPersonal, log });
  return {
    host,
    index: new RunIndex(host.feed, (error) => log.warn({ error: messageOf(error) }, "trouble watching the runs")),
    context: connection.context,
    links: config.engine.links,
    sso: config.sso,
    secretText: (selector) => readSecretText(connection.client, home, selector),
  };
}
