import type { Flags } from "../../../model/manifest/resource/flags.ts";
import type { ExecutorContext } from "../context.ts";
import { findKind, findType } from "./discovery.ts";
import { UnfitObjectError } from "./errors.ts";
import type { FollowContext } from "./follow.ts";
import type { Place, WrittenObject } from "./objects.ts";
import { type Send, senderFor } from "./requests.ts";

/** What every action of one resource template works with. */
export interface Session extends FollowContext {
  readonly send: Send;
  readonly flags: Flags;
  /** The run's own. */
  readonly namespace: string;
}

export async function openSession(context: ExecutorContext, flags: Flags): Promise<Session> {
  const { client, namespace } = await context.connect();
  const { signal } = context;
  return { client, namespace, flags, signal, log: (line) => context.log(line), send: senderFor(client, signal) };
}

export interface Subject extends Place {
  /** Unset for all that the selectors match. */
  readonly name: string | undefined;
}

export async function subjectOf({ send, flags, namespace }: Session, object: WrittenObject): Promise<Subject> {
  const { apiVersion, kind, metadata } = object;
  const resource = await findKind(send, apiVersion, kind);
  const name = checked(metadata.name);
  if (!resource.isNamespaced) return { resource, name };
  const flagged = flags.options.namespace;
  if (flagged && metadata.namespace && flagged !== metadata.namespace) {
    throw new UnfitObjectError(
      `the manifest puts its ${kind} in the namespace ${metadata.namespace}, and the flags in ${flagged}`,
    );
  }
  return { resource, name, namespace: checked(metadata.namespace) || flagged || namespace };
}

/** The objects that the flags name, or else the manifest's, each of which must have a name. */
export async function existingSubjects(session: Session, objects: () => WrittenObject[]): Promise<Subject[]> {
  const { send, flags, namespace } = session;
  if (flags.subjects.length === 0) {
    return Promise.all(objects().map((object) => subjectOf(session, object).then(named)));
  }
  return Promise.all(
    flags.subjects.map(async ({ type, name }) => {
      const resource = await findType(send, type);
      return {
        resource,
        name: checked(name),
        namespace:
          resource.isNamespaced && flags.options["all-namespaces"] !== "true"
            ? (flags.options.namespace ?? namespace)
            : undefined,
      };
    }),
  );
}

/** As Kubernetes checks a name before it becomes part of a path. */
function checked(name: string | null | undefined): string | undefined {
  if (name && /^\.\.?$|[/%]/.test(name))
    throw new UnfitObjectError(`'${name}' is no name: it may not be . or .., and may not contain / or %`);
  return name || undefined;
}

export function named(subject: Subject): Subject & { readonly name: string } {
  const { name, resource } = subject;
  if (name === undefined)
    throw new UnfitObjectError(`the ${resource.kind} needs metadata.name: only create can do without`);
  return { ...subject, name };
}
