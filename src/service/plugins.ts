// A program's plugins, as the port that the reconciler calls.
import type { LocalCaller } from "../backends/backend.ts";
import type { PluginAnswer, PluginCall } from "../model/plugin-calls.ts";
import { PortError } from "../reconciler/ports.ts";

/** Calls about one task never overlap, so one that hangs would keep the task from ever being stopped. */
const CALL_LIMIT_MS = 60_000;

type Task = PluginCall["task"] & { readonly signal: AbortSignal };

/** The library's type of this name says what each method must do. */
interface TaskPlugin {
  handle(task: Task): PluginAnswer | Promise<PluginAnswer>;
  abort?(task: Task): unknown;
  finalize?(task: Task): unknown;
}

async function perform(plugin: TaskPlugin, call: PluginCall, signal: AbortSignal): Promise<PluginAnswer | undefined> {
  const task = { ...call.task, signal };
  if (call.operation === "handle") return plugin.handle(task);
  await plugin[call.operation]?.(task);
  return undefined;
}

export function pluginPort(
  registered: Readonly<Record<string, TaskPlugin>> = {},
  limitMs = CALL_LIMIT_MS,
): NonNullable<LocalCaller["plugins"]> {
  const plugins = new Map(Object.entries(registered));
  return {
    names: [...plugins.keys()],
    has: (name) => plugins.has(name),
    async call(call) {
      const plugin = plugins.get(call.plugin);
      if (!plugin) throw new PortError("denied", `no plugin "${call.plugin}" is registered`);
      const patience = new AbortController();
      const overdue = new Promise<never>((_, reject) => {
        patience.signal.addEventListener("abort", () => reject(patience.signal.reason));
      });
      const giveUp = (): void =>
        patience.abort(new Error(`${call.operation} gave no answer within ${limitMs / 1000}s`));
      const timer = setTimeout(giveUp, limitMs);
      return Promise.race([perform(plugin, call, patience.signal), overdue]).finally(() => clearTimeout(timer));
    },
  };
}
