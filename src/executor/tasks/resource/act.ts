// Carries out a resource template's action on each of its objects, in the order in which they are written.
import type { ExecutorTaskOf } from "../../../model/children/executor-task.ts";
import type { ResourceAction } from "../../../model/manifest/resource/flags.ts";
import { deleteSubjects } from "./deleting.ts";
import { marked, withGeneratedName } from "./marks.ts";
import { type Handled, objectsIn, type WrittenObject } from "./objects.ts";
import { existingSubjects, type Session, type Subject, subjectOf } from "./session.ts";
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
  const { action, documents, mergeStrategy, mark } = request;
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
      const body = owned(session, subject, written, request);
      if (action === "create") yield await create(session, subject, marked(body, mark));
      else if (action === "apply") yield await apply(session, subject, body, mark);
      else if (action === "replace") yield await replace(session, subject, body);
      else yield await patch(session, subject, mergeStrategy, body);
    }
  }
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
