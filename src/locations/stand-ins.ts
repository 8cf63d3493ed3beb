// A store holds only files. In a folder that is not archived, one of these stands in for what is not a file.

/** After a link's name. The object holds the link's target. */
export const LINK_SUFFIX = ".wakeless-link";
/** The name of an empty object in a folder that holds nothing else. */
export const FOLDER_MARKER = ".wakeless-folder";

export function standsInFor(name: string): "link" | "folder" | undefined {
  if (name.endsWith(LINK_SUFFIX)) return "link";
  return `/${name}`.endsWith(`/${FOLDER_MARKER}`) ? "folder" : undefined;
}
