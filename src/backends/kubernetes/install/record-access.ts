// A new image alone brings neither the definitions of the record nor the rights to it, and without them no run can move.
import * as z from "zod";
import { hasStatus, isUnserved } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { RECORD_PAGES, RECORDS, type Resource } from "../../../kube/resources.ts";
import { UnavailableError } from "../../../model/service-errors.ts";
import { describeScope } from "./identity.ts";
import { RECORD_RULE } from "./rights.ts";

const ACCESS_REVIEWS: Resource = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Rejects, with the command that mends it, unless the caller can keep records. It changes nothing. */
export async function checkRecordAccess(client: KubeClient, namespace: string | undefined): Promise<void> {
  const refusals = await Promise.all(RECORD_RULE.resources.map((plural) => describeRefusal(client, plural, namespace)));
  if (refusals.some(Boolean)) {
    throw new UnavailableError(
      `this account may not ${refusals.filter(Boolean).join(", nor ")} in ${describeScope(namespace)}, and runs are ` +
        "kept in those. Run this version's `wakeless install` with the flags that it had before, or else " +
        "`wakeless install --crds-only` and then `helm upgrade`. A role of your own needs those verbs added.",
    );
  }
  for (const resource of [RECORDS, RECORD_PAGES]) {
    try {
      await client.pages({ resource, namespace, metadataOnly: true }, {}, 1).next();
    } catch (error) {
      if (!isUnserved(error)) throw error;
      throw new UnavailableError(
        `the cluster does not serve ${resource.plural}.wakeless.dev, and runs are kept in those. ` +
          "Run this version's `wakeless install --crds-only` first.",
      );
    }
  }
}

/** `create, delete runrecords.wakeless.dev` */
async function describeRefusal(client: KubeClient, resource: string, namespace: string | undefined): Promise<string> {
  const {
    verbs,
    apiGroups: [group],
  } = RECORD_RULE;
  const answers = await Promise.all(verbs.map((verb) => isAllowed(client, { group, resource, verb, namespace })));
  const refused = verbs.filter((_, index) => !answers[index]);
  return refused.length === 0 ? "" : `${refused.join(", ")} ${resource}.${group}`;
}

async function isAllowed(client: KubeClient, resourceAttributes: object): Promise<boolean> {
  const review = {
    apiVersion: ACCESS_REVIEWS.apiVersion,
    kind: "SelfSubjectAccessReview",
    spec: { resourceAttributes },
  };
  try {
    return reviewSchema.parse(await client.create({ resource: ACCESS_REVIEWS }, review)).status.allowed;
  } catch (error) {
    // A cluster can withhold the right to ask, which says nothing about the answer.
    if (hasStatus(error, 403)) return true;
    throw error;
  }
}
