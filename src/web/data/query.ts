// The part of a view's state that is kept in its address.
import { useMemo } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";

export type QueryChanges = Readonly<Record<string, string | undefined>>;

export function useQuery(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

/** The present address with these changes. An empty value removes its key. */
export function addressWith(changes: QueryChanges, path = location.pathname): string {
  const query = new URLSearchParams(location.search);
  for (const [key, value] of Object.entries(changes)) {
    if (value) query.set(key, value);
    else query.delete(key);
  }
  return query.size > 0 ? `${path}?${query.toString()}` : path;
}

/** For typing and arrow keys, which should not fill the history. */
export function replaceQuery(changes: QueryChanges): void {
  navigate(addressWith(changes), { replace: true });
}

export function choosing(step: string | undefined): QueryChanges {
  return { step, container: undefined };
}
