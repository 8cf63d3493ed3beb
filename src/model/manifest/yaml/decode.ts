import type { Remark } from "./remark.ts";

/** UTF-8 or UTF-16, as a text with `\n` for every line end. With a `fault`, the text serves only to show it. */
export function decode(bytes: Uint8Array): { text: string; fault: Remark | undefined } {
  const encoding = encodingOf(bytes);
  try {
    const text = normalise(new TextDecoder(encoding, { fatal: true }).decode(bytes));
    return { text, fault: findControlCharacter(text) };
  } catch {
    const text = normalise(new TextDecoder(encoding).decode(bytes));
    const message = `the file is not valid ${encoding}; save it as UTF-8`;
    return { text, fault: { severity: "error", offset: Math.max(0, text.indexOf("\uFFFD")), message } };
  }
}

/** Without a byte order mark, UTF-16 shows in the zero byte of its first character, which is ASCII in a manifest. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "UTF-16LE";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "UTF-16BE";
  return "UTF-8";
}

/** Files that were joined with `cat` keep their byte order marks at the start of a line. */
function normalise(text: string): string {
  return text.replaceAll(/\r\n?/g, "\n").replaceAll(/(?<=^|\n)\uFEFF+/g, "");
}

function findControlCharacter(text: string): Remark | undefined {
  const match = /[^\t\n\x20-\uFFFF]/.exec(text);
  if (!match) return undefined;
  const code = match[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  const message = `the control character U+${code} is not allowed; within double quotes, write \\u${code}`;
  return { severity: "error", offset: match.index, message };
}
