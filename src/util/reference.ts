// `NAME@UID` means that very run, and no later one that takes its name.

/** `name` may be a reference already. */
export function referenceTo({ name, uid }: { readonly name: string; readonly uid: string }): string {
  return `${splitReference(name).name}@${uid}`;
}

export function splitReference(reference: string): { name: string; uid: string | undefined } {
  const [name = "", uid] = reference.split(/@(.*)/s);
  return { name, uid };
}

export const LATEST = "@latest";

/** Leads to this run, and to no later one that its name or `@latest` would. */
export function pinnedName(run: { readonly namespace: string; readonly name: string; readonly uid: string }): {
  namespace: string;
  name: string;
} {
  return { namespace: run.namespace, name: referenceTo(run) };
}
