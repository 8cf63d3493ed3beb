/** As one word of a POSIX shell. */
export function quote(text: string): string {
  if (text.includes("\0")) throw new Error("a command, argument or variable holds a NUL byte");
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
