import type * as z from "zod";
import { BUDGETS, CLAIMS, PODS, type Resource } from "../../../kube/resources.ts";
import { budgetSchema, type Child, type ChildKind, claimSchema, podSchema } from "../../../model/children/child.ts";

/** Where each kind of child is served, and how it is read. */
export const CHILD_KINDS: Readonly<Record<ChildKind, { resource: Resource; schema: z.ZodType<Child> }>> = {
  Pod: { resource: PODS, schema: podSchema },
  PersistentVolumeClaim: { resource: CLAIMS, schema: claimSchema },
  PodDisruptionBudget: { resource: BUDGETS, schema: budgetSchema },
};
