import { ControllerConflictError, UsageError } from "../model/service-errors.ts";
import { AdminService } from "../service/admin-service.ts";
import { pluginPort } from "../service/plugins.ts";
import type { Logger } from "../util/logger.ts";
import { checkOptions, harmless, serveOptionsSchema } from "./options.ts";
import type { ServeOptions } from "./types.ts";

export async function serveCluster(options: ServeOptions): Promise<void> {
  checkOptions(serveOptionsSchema, options);
  const { kubeconfig, context, namespace, instanceId, config = {}, listen, signal } = options;
  const onLog = harmless(options.onLog);
  const log: Logger = {
    info: (fields, message) => onLog("info", message, fields),
    warn: (fields, message) => onLog("warn", message, fields),
    error: (fields, message) => onLog("error", message, fields),
  };
  const admin = new AdminService({ backend: "kubernetes", kubeconfig, context, namespace, instanceId });
  try {
    const { namespace: controllerNamespace } = await admin.place();
    const address = listen && { host: listen.host, port: listen.port };
    const plugins = pluginPort(options.plugins);
    await admin.runController(
      { value: config },
      { controllerNamespace, plugins, listen: address, log, interruption: () => signal },
    );
  } catch (error) {
    // The service's own advice names flags, which a program does not have.
    if (!(error instanceof ControllerConflictError)) throw error;
    throw new UsageError(`another controller (${error.other}) would drive the same workflows. Give an instanceId`, {
      reason: "Conflict",
    });
  } finally {
    await admin.close();
  }
}
