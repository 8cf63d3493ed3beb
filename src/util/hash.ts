const PRIME = 0x01000193;
/** Encoding costs more than hashing, and most text needs none. */
const NOT_ASCII = /[\u0080-\uffff]/;
const encoder = new TextEncoder();

/** 32-bit FNV-1a of the UTF-8 bytes, from which Argo's clients recompute node IDs and pod names. */
export function fnv1a(text: string): number {
  let hash = 0x811c9dc5;
  if (NOT_ASCII.test(text)) for (const byte of encoder.encode(text)) hash = Math.imul(hash ^ byte, PRIME);
  else for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), PRIME);
  return hash >>> 0;
}
