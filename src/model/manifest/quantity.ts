const SCALES = new Map([
  ["", 1],
  ["n", 1e-9],
  ["u", 1e-6],
  ["m", 1e-3],
  ...["k", "M", "G", "T", "P", "E"].map((suffix, index) => [suffix, 1000 ** (index + 1)] as const),
  ...["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].map((suffix, index) => [suffix, 1024 ** (index + 1)] as const),
]);

const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:([KMGTPE]i|[numkMGTPE])|([eE][+-]?\d+))?$/;

export function isQuantity(text: string): boolean {
  return QUANTITY.test(text.trim());
}

/** A Kubernetes quantity, such as `500m` or `1.5Gi`, as a number. Throws if it is malformed. */
export function parseQuantity(quantity: string | number | undefined): number | undefined {
  if (typeof quantity !== "string") return quantity;
  const [, digits, suffix = "", exponent = ""] = QUANTITY.exec(quantity.trim()) ?? [];
  const scale = SCALES.get(suffix);
  if (digits === undefined || scale === undefined) throw new Error(`"${quantity}" is not a quantity`);
  return Number(digits + exponent) * scale;
}
