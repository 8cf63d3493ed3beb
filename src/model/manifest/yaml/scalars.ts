// What an unquoted scalar means to kubectl. It is nearly YAML 1.1: `0755` is octal and `no` is false, but `12:30` and
// dates stay strings.

export type PlainValue = string | number | boolean | null;

const WORDS = new Map<string, PlainValue>([
  ...spellings(true, "y Y yes Yes YES true True TRUE on On ON"),
  ...spellings(false, "n N no No NO false False FALSE off Off OFF"),
  ...spellings(null, " ~ null Null NULL"),
  ...spellings(Infinity, ".inf .Inf .INF +.inf +.Inf +.INF"),
  ...spellings(-Infinity, "-.inf -.Inf -.INF"),
  ...spellings(NaN, ".nan .NaN .NAN"),
]);

function spellings(value: PlainValue, words: string): [string, PlainValue][] {
  return words.split(" ").map((word) => [word, value]);
}

const PREFIXED_INTEGER = /^([-+]?)0(x[\da-f]+|b[01]+|o?[0-7]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

export function resolvePlain(source: string): PlainValue {
  const word = WORDS.get(source);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(source)) return source;

  const digits = source.startsWith(".") ? source.replaceAll(/(?<=\d)_(?=\d)/g, "") : source.replaceAll("_", "");
  const [, sign, body] = PREFIXED_INTEGER.exec(digits) ?? [];
  if (body !== undefined) {
    const size = Number(/^\d/.test(body) ? `0o${body}` : `0${body}`);
    if (size <= 2 ** 64) return sign === "-" ? 0 - size : size;
  }
  const decimal = DECIMAL.test(digits) ? Number(digits) : NaN;
  return Number.isFinite(decimal) ? decimal : source;
}
