// A JavaScript caller has no compiler, and a mistyped option must not be passed over.
import * as z from "zod";
import { mapOf } from "../model/manifest/schema/map.ts";
import { UsageError } from "../model/service-errors.ts";
import { RUNTIME_CHOICES } from "../service/local.ts";

const text = z.string().min(1).optional();
const callback = z.custom((value) => typeof value === "function", "must be a function");
const signal = z.instanceof(AbortSignal);
const plugins = mapOf(
  z.object({ handle: callback, abort: callback.optional(), finalize: callback.optional() }),
).optional();

export const runOptionsSchema = z.strictObject({
  parameters: mapOf(z.string()).optional(),
  entrypoint: text,
  runtime: z.enum(RUNTIME_CHOICES).optional(),
  home: text,
  context: text,
  kubeconfig: text,
  plugins,
  signal: signal.optional(),
  onOutput: callback.optional(),
  onFinding: callback.optional(),
});

export const serveOptionsSchema = z.strictObject({
  signal,
  plugins,
  kubeconfig: text,
  context: text,
  namespace: z
    .string()
    .regex(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, "must be the name of a namespace")
    .optional(),
  instanceId: z
    .string()
    .regex(/^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/, "must be a label's value")
    .optional(),
  config: z.looseObject({}).optional(),
  listen: z.strictObject({ host: text, port: z.int().min(0).max(65_535) }).optional(),
  onLog: callback.optional(),
});

export function checkOptions(schema: z.ZodType, options: unknown): void {
  const [issue] = schema.safeParse(options).error?.issues ?? [];
  if (issue) throw new UsageError(`${["options", ...issue.path].join(".")}: ${issue.message}`);
}

/** A fault in a listener must not cut short a run or its cleanup. It becomes one of Node's warnings. */
export function harmless<Args extends unknown[]>(
  listener: ((...args: Args) => unknown) | undefined,
): (...args: Args) => void {
  const warn = (error: unknown): void => process.emitWarning(error instanceof Error ? error : String(error));
  return (...args) => {
    try {
      const result = listener?.(...args);
      // An unhandled rejection would end the process.
      if (result instanceof Promise) result.catch(warn);
    } catch (error) {
      warn(error);
    }
  };
}
