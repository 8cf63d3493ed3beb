const MAX_VALUE_LENGTH = 200;

export function describeValue({ name, value = "" }: { name: string; value?: string | undefined }): string {
  const shown = value.slice(0, MAX_VALUE_LENGTH).replaceAll("\n", "\\n");
  return value.length > MAX_VALUE_LENGTH ? `${name} = ${shown}… (-o json gives all of it)` : `${name} = ${shown}`;
}
