/** Adds to the path of a URL, before its query. A tag may still stand in it, so it is not parsed. */
export function urlBelow(url: string, parts: readonly string[]): string {
  return url.replace(/\/?(?=[?#]|$)/, () => `/${parts.map(encodeURIComponent).join("/")}`);
}
