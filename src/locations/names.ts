/** The parts of a name from an archive or a store, none of which leads upwards. A leading slash is dropped, as by tar. */
export function partsOf(name: string): string[] {
  const parts = name.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..") || name.includes("\0")) {
    throw new Error(`${JSON.stringify(name)} would lead outside its folder`);
  }
  return parts;
}

/** Both are absolute and normal. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}
