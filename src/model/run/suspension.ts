// The steps of a run that wait to be resumed, and the edits that answer them.
import * as z from "zod";
import { exactTime } from "../time.ts";
import type { NodePhase, NodeStatus } from "./stored-run.ts";

/** One wait of a suspended step. After a retry the step has the same ID, and another start. */
const gateSchema = z.object({ id: z.string(), startedAt: z.string() });
/** Pairs of name and value. */
const outputsSchema = z.array(z.tuple([z.string(), z.string()]));

export const resumptionSchema = z.object({
  change: z.literal("resume"),
  /** Whether it lifts `spec.suspend`. */
  unpauses: z.boolean(),
  gates: z.array(gateSchema.extend({ outputs: outputsSchema })),
});

export const suspensionEditSchema = z.discriminatedUnion("change", [
  z.object({ change: z.literal("suspend") }),
  resumptionSchema,
  z.object({ change: z.literal("fail"), gates: z.array(gateSchema), message: z.string().optional() }),
]);

/** As Argo's clients answer a suspended step: with nothing checked, and not always to end it. */
export const settingSchema = z.object({
  change: z.literal("set"),
  gate: resumptionSchema.shape.gates.element,
  phase: z.enum(["Succeeded", "Skipped", "Failed", "Error", "Omitted"]).optional(),
  message: z.string().optional(),
});

export type Setting = z.infer<typeof settingSchema>;
export type Gate = z.infer<typeof gateSchema>;
export type Resumption = z.infer<typeof resumptionSchema>;
export type SuspensionEdit = z.infer<typeof suspensionEditSchema>;
export type SuppliedOutputs = z.infer<typeof outputsSchema>;

/** An edit, or one that is yet to be aimed. */
export type SuspensionRequest =
  | SuspensionEdit
  | { readonly change: "resume"; readonly selector?: string | undefined; readonly outputs: SuppliedOutputs }
  | { readonly change: "fail"; readonly selector: string; readonly message?: string | undefined };

export interface AwaitedOutput {
  readonly name: string;
  /** Unset if a value must be given. */
  readonly fallback: string | undefined;
  /** Its `enum`. */
  readonly choices: string[] | undefined;
}

const awaitedSchema = z.object({
  enum: z.array(z.string()).optional(),
  valueFrom: z.object({ supplied: z.object({}), default: z.string().optional() }),
});

export function isSuspendedNode({ type, phase }: NodeStatus): boolean {
  return type === "Suspend" && phase === "Running";
}

/** The fields of a Suspend node that a client, ours or Argo's, has ended. Its message is only ever text. */
export function endedByHand(phase: NodePhase, message: string | undefined, now: number): Partial<NodeStatus> {
  return {
    phase,
    message,
    finishedAt: exactTime(now),
    endReason: "ByHand",
    newlyResumed: phase === "Succeeded" || undefined,
    waiting: undefined,
  };
}

export function gateOf({ id, startedAt }: NodeStatus): Gate {
  return { id, startedAt: startedAt ?? "" };
}

/** The outputs that whoever resumes this node may supply, or must if they have no default among their choices. */
export function awaitedOutputsOf({ outputs }: NodeStatus): AwaitedOutput[] {
  return (outputs?.parameters ?? []).flatMap((parameter) => {
    const { enum: choices, valueFrom } = awaitedSchema.safeParse(parameter).data ?? {};
    if (!valueFrom) return [];
    const fallback = choices ? choices.find((choice) => choice === valueFrom.default) : valueFrom.default;
    return { name: parameter.name, fallback, choices };
  });
}
