import type { z } from "zod";
import { budgetSchema, type Child, type ChildKind, claimSchema, podSchema } from "../../engine/children/child.ts";
import { BUDGETS, CLAIMS, PODS, type Resource } from "../api/resources.ts";

/** Where each kind of child is served, and how it is read. */
export const CHILD_KINDS: Readonly<Record<ChildKind, { resource: Resource; schema: z.ZodType<Child> }>> = {
  Pod: { resource: PODS, schema: podSchema },
  PersistentVolumeClaim: { resource: CLAIMS, schema: claimSchema },
  PodDisruptionBudget: { resource: BUDGETS, schema: budgetSchema },
};
