// A server or a container engine may quote what it was given, and its words end up in a run's status.

/** A shorter value occurs in a message by chance, and hiding it there would tell what it is. */
const MIN_LENGTH = 4;

export interface SecretValue {
  readonly name: string;
  readonly key: string;
  readonly value: string;
}

/** As it is, escaped between quotes or in a URL, and line by line, since a message may hold only one. */
function spellingsOf(value: string): string[] {
  const whole = value.trim();
  const lines = whole.split("\n").map((line) => line.trim());
  const inUrl = new URLSearchParams({ "": whole }).toString().slice(1);
  return [whole, JSON.stringify(whole).slice(1, -1), inUrl, ...lines].filter(({ length }) => length >= MIN_LENGTH);
}

/** The message with each Secret's name and key in place of its value. */
export function conceal(message: string, secrets: readonly SecretValue[]): string {
  const labels = new Map<string, string>();
  for (const { name, key, value } of secrets) {
    for (const spelling of spellingsOf(value)) {
      if (message.includes(spelling)) labels.set(spelling, `<secret ${name}/${key}>`);
    }
  }
  if (labels.size === 0) return message;
  // In one pass and the longest first, since one value may be part of another, or of a label.
  const patterns = [...labels.keys()]
    .sort((a, b) => b.length - a.length)
    .map((spelling) => spelling.replaceAll(/[\\^$.*+?()[\]{}|]/g, String.raw`\$&`));
  return message.replaceAll(new RegExp(patterns.join("|"), "g"), (found) => labels.get(found) ?? "");
}
