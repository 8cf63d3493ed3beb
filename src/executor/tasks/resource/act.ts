// Carries out a resource template's action on each of its objects, in the order in which they are written.
import { hasStatus } from "../../../kube/api-error.ts";
import type { ExecutorTaskOf } from "../../../model/children/executor-task.ts";
import { dryRunOf, type Flags, type ResourceAction } from "../../../model/manifest/resource/flags.ts";
import { messageOf } from "../../../util/errors.ts";
import { deleteSubjects } from "./deleting.ts";
import { marked, withGeneratedName } from "./marks.ts";
import { type Handled, liveSchema, objectsIn, type WrittenObject } from "./objects.ts";
import { existingSubjects, named, type Session, type Subject, subjectOf } from "./session.ts";
import { apply, create, patch, read, replace } from "./verbs.ts";

export interface ActionRequest {
  readonly action: ResourceAction;
  readonly documents: readonly unknown[];
  readonly mergeStrategy: string;
  readonly owner: ExecutorTaskOf<"resource">["owner"] | undefined;
  readonly mark: string | undefined;
}

/** Yields each object as soon as it is known, so that a stop halfway knows what was made. */
export async function* act(session: Session, request: ActionRequest): AsyncGenerator<Handled> {
  const { action, documents, mark } = request;
  const { type: mergeStrategy = request.mergeStrategy, force } = session.flags.options;
  const isNamedByFlags = session.flags.subjects.length > 0;

  if (action === "get" || action === "delete") {
    if (isNamedByFlags && documents.length > 0)
      throw new Error("name the objects in the flags or in the manifest, not both");
    const subjects = await existingSubjects(session, () => objectsIn(documents));
    if (action === "delete") return await deleteSubjects(session, subjects);
    for (const subject of subjects)
      yield* await read(session, subject, session.flags.options["ignore-not-found"] === "true");
  } else if (action === "patch" && (isNamedByFlags || mergeStrategy === "json")) {
    if (!isNamedByFlags) throw new Error("a JSON patch needs flags that name its object, such as [pod, NAME]");
    if (documents.length !== 1) throw new Error("the manifest must hold exactly one patch");
    if (request.owner) throw new Error("setOwnerReference needs a manifest that names its object");
    for (const subject of await existingSubjects(session, () => [])) {
      yield await patch(session, subject, mergeStrategy, documents[0]);
    }
  } else {
    for (const [index, each] of objectsIn(documents).entries()) {
      const written = action === "create" && mark ? withGeneratedName(each, index, mark) : each;
      const subject = await subjectOf(session, written);
      const body = annotated(owned(session, subject, written, request), action, session.flags);
      if (action !== "patch" && dryRunOf(session.flags) === "client")
        yield { ...subject, object: liveSchema.parse(body) };
      else if (force === "true" && !dryRunOf(session.flags)) yield await forced(session, subject, body, request);
      else if (action === "create") yield await create(session, subject, marked(body, mark));
      else if (action === "apply") yield await apply(session, subject, body, mark);
      else if (action === "replace") yield await replace(session, subject, body);
      else yield await patch(session, subject, mergeStrategy, body);
    }
  }
}

/** Makes the object anew: `replace` always, and `apply` if the one that exists cannot be changed in that way. */
async function forced(
  session: Session,
  subject: Subject,
  body: WrittenObject,
  { action, mark }: ActionRequest,
): Promise<Handled> {
  try {
    if (action === "apply") return await apply(session, subject, body, mark);
  } catch (error) {
    if (!hasStatus(error, 422)) throw error;
  }
  const fresh = marked({ ...body, metadata: { ...body.metadata, resourceVersion: undefined } }, mark);
  // Nothing is deleted for the sake of an object that the server would not take. Its quota or port may be free only afterwards.
  await create(session, subject, fresh, { dryRun: "All" }).catch((error: unknown) => {
    if (!hasStatus(error, 409) && !/exceeded quota|already allocated/.test(messageOf(error))) throw error;
  });
  // Here `--force` does not stand for a grace period of 0, and the name must be free before it is used again.
  const { cascade, timeout, "grace-period": grace } = session.flags.options;
  const options = { cascade, timeout, "grace-period": grace, force: grace === "0" ? "true" : undefined };
  await deleteSubjects({ ...session, flags: { options, subjects: [] } }, [named(subject)]);
  return create(session, subject, fresh);
}

/** With the annotations that kubectl writes for `--save-config` and `--record`. */
function annotated(object: WrittenObject, action: ResourceAction, { options }: Flags): WrittenObject {
  const added = {
    ...(options["save-config"] === "true" && {
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(object),
    }),
    ...(options.record === "true" && { "kubernetes.io/change-cause": `kubectl ${action} --record=true` }),
  };
  if (Object.keys(added).length === 0) return object;
  return { ...object, metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...added } } };
}

function owned(session: Session, subject: Subject, object: WrittenObject, { owner }: ActionRequest): WrittenObject {
  if (!owner) return object;
  // Kubernetes would delete an object in another namespace at once, and a cluster-scoped one never.
  if (subject.namespace !== session.namespace) {
    throw new Error(
      `setOwnerReference: the run cannot own a ${object.kind} outside its namespace ${session.namespace}`,
    );
  }
  const others = object.metadata.ownerReferences?.filter(({ uid }) => uid !== owner.uid) ?? [];
  const reference = { ...owner, controller: !others.some(({ controller }) => controller) };
  return { ...object, metadata: { ...object.metadata, ownerReferences: [...others, reference] } };
}
