// `install`, `uninstall` and `controller`.
import { setFlagsFromString } from "node:v8";
import type { Source } from "../../model/input/documents.ts";
import { AdminService } from "../../service/admin-service.ts";
import { EXIT } from "../exit.ts";
import { jsonLog } from "../logs.ts";
import { clusterCallerOf, type ControllerFlags, type InstallFlags, type UninstallFlags } from "../options.ts";
import { abortOnSignal } from "../signals.ts";
import { readSource } from "../sources.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";

async function readConfig(path: string | undefined): Promise<Source | undefined> {
  return path === undefined ? undefined : readSource(path);
}

export async function install(flags: InstallFlags): Promise<number> {
  const admin = new AdminService(clusterCallerOf(flags), FEEDBACK);
  const options = { ...flags, config: await readConfig(flags.config) };
  if (flags.dryRun) printObject({ apiVersion: "v1", kind: "List", items: await admin.manifests(options) }, "yaml");
  else await admin.install(options);
  return EXIT.success;
}

export async function uninstall(flags: UninstallFlags): Promise<number> {
  const { listen, exitStatus } = abortOnSignal();
  await new AdminService(clusterCallerOf(flags), FEEDBACK).uninstall({ ...flags, interruption: listen });
  return exitStatus();
}

export async function controller(flags: ControllerFlags): Promise<number> {
  // Left alone, V8 lets garbage grow to three times what is in use before it collects any.
  setFlagsFromString("--heap-growing-percent=30");
  const log = await jsonLog(flags.logLevel, process.stdout);
  const { listen, exitStatus } = abortOnSignal();
  const options = { ...flags, electsLeader: flags.leaderElect === "true", log, interruption: listen };
  await new AdminService(clusterCallerOf(flags), FEEDBACK).runController(
    { file: await readConfig(flags.config) },
    options,
  );
  return exitStatus();
}
