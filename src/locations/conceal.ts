// A server or a container engine may quote what it was given, and its words end up in a run's status.
import { unescape as decodePercents } from "node:querystring";

/** A shorter value occurs in a message by chance, and hiding it there would tell what it is. */
const MIN_LENGTH = 4;
/** A value may be escaped twice, as for a URL that is then put into XML. */
const MAX_LAYERS = 2;

export interface SecretValue {
  readonly name: string;
  readonly key: string;
  readonly value: string | Uint8Array;
}

const ENTITIES: Readonly<Record<string, string>> = { amp: "&", apos: "'", gt: ">", lt: "<", quot: '"' };
const CONTROLS: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

/** Each undoes one way of escaping. Encoders differ in which characters they escape, so no list of results would do. */
const DECODERS: readonly ((text: string) => string)[] = [
  (text) => decodePercents(text),
  (text) => decodePercents(text.replaceAll("+", " ")),
  (text) =>
    text.replaceAll(/&(?:#(x[\da-f]{1,5}|\d{1,6})|([a-z]+));/gi, (whole, code?: string, name: string = "") =>
      code ? String.fromCodePoint(Number(`0${code}`)) : Object.hasOwn(ENTITIES, name) ? `${ENTITIES[name]}` : whole,
    ),
  (text) =>
    text.replaceAll(
      /\\(?:u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))/g,
      (_, unit?: string, byte?: string, char: string = "") =>
        char ? (CONTROLS[char] ?? char) : String.fromCharCode(Number.parseInt(unit ?? byte ?? "", 16)),
    ),
];

/** The whole value, and what is behind the scheme of an `Authorization` header. */
function credentialsIn({ value }: SecretValue): string[] {
  const whole = Buffer.from(value).toString().trim();
  const [, scheme = "", credential = ""] = /^(Basic|Bearer|Token) +(\S+)$/i.exec(whole) ?? [];
  const login = /^basic$/i.test(scheme) ? Buffer.from(credential, "base64").toString() : "";
  return [whole, credential, login, login.slice(login.indexOf(":") + 1)].filter(Boolean);
}

/**
 * Whether `conceal` cannot hide one of them. Then the words of whoever was given it are left out, whatever they are, so
 * that their absence tells nothing of the value.
 */
export function hasShortValue(secrets: readonly SecretValue[]): boolean {
  return secrets.flatMap(credentialsIn).some(({ length }) => length < MIN_LENGTH);
}

export const WITHHELD = "left out, since it may quote a Secret that is too short to conceal";

/** The message with each Secret's name and key in place of its value. */
export function conceal(message: string, secrets: readonly SecretValue[]): string {
  const spellings = secrets.flatMap((secret) => {
    const label = `<secret ${secret.name}/${secret.key}>`;
    // A message may hold only one line of a value.
    const texts = credentialsIn(secret).flatMap((text) => [text, ...text.split("\n").map((line) => line.trim())]);
    const long = [...new Set(texts)].filter(({ length }) => length >= MIN_LENGTH);
    const forms = long.length > 0 ? [Buffer.from(secret.value), ...long.map((text) => Buffer.from(text))] : [];
    return forms.map((bytes) => ({ bytes, label }));
  });
  return spellings.length > 0 ? concealEscaped(message, spellings, MAX_LAYERS) : message;
}

/** Whether the text has one of the values in any spelling, however short it is. */
export function holdsSecret(text: string, secrets: readonly SecretValue[]): boolean {
  // An API key is often sent as a user name, with a stand-in such as `x` for the password.
  const short = secrets
    .flatMap((secret) => credentialsIn(secret).slice(0, 3))
    .filter(({ length }) => length < MIN_LENGTH);
  const spellings = short.map((value) => ({ bytes: Buffer.from(value), label: "<secret>" }));
  return conceal(text, secrets) !== text || (short.length > 0 && concealEscaped(text, spellings, MAX_LAYERS) !== text);
}

interface Spelling {
  readonly bytes: Buffer;
  readonly label: string;
}

/** An escaping is undone only if that brings a value to light. */
function concealEscaped(message: string, spellings: readonly Spelling[], layers: number): string {
  let text = concealEncoded(concealPlain(message, spellings), spellings);
  for (const decode of layers > 0 ? DECODERS : []) {
    const decoded = decode(text);
    const concealed = decoded === text ? text : concealEscaped(decoded, spellings, layers - 1);
    if (concealed !== decoded) text = concealed;
  }
  return text;
}

function concealPlain(message: string, spellings: readonly Spelling[]): string {
  const pairs = spellings.flatMap(({ bytes, label }) => [
    [bytes.toString().trim(), label] as const,
    [label, label] as const,
  ]);
  const labels = new Map(pairs.filter(([text]) => message.includes(text)));
  if (labels.size === 0) return message;
  // In one pass and the longest first, since one value may be part of another, or of a label.
  const patterns = [...labels.keys()]
    .sort((a, b) => b.length - a.length)
    .map((spelling) => spelling.replaceAll(/[\\^$.*+?()[\]{}|]/g, String.raw`\$&`));
  return message.replaceAll(new RegExp(patterns.join("|"), "g"), (found) => labels.get(found) ?? "");
}

/** A word in base64 or hexadecimal goes as a whole. What is encoded may begin anywhere in it. */
function concealEncoded(message: string, spellings: readonly Spelling[]): string {
  return message.replaceAll(/[\w+/-]{6,}(?:=|%3D){0,2}/gi, (word) => {
    const readings = [
      ...[0, 1, 2, 3].map((start) => Buffer.from(word.slice(start), "base64")),
      ...[0, 1, 2].map((start) => Buffer.from(word.slice(start), "hex")),
    ];
    return spellings.find(({ bytes }) => readings.some((reading) => reading.includes(bytes)))?.label ?? word;
  });
}
