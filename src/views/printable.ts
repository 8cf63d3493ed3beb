// Names, messages and logs are other people's text.

/* oxlint-disable no-control-regex -- finding control characters is the point */
/** Colour and cursor sequences are common in logs, and say nothing once they are disarmed. */
const CONTROL_SEQUENCE = /\u001b\[[0-?]*[ -/]*[@-~]/g;
/** All but tab and line feed, and the marks that reorder the text after them. */
const CONTROL_CHARACTER = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;
/* oxlint-enable no-control-regex */

/** The text without anything that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(CONTROL_SEQUENCE, "").replace(CONTROL_CHARACTER, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}
