import { MAX_DOCUMENTS } from "../limits.ts";

export const STARTS_AS_JSON = /^\s*\{/;

/** Where each object starts and ends, if the text is several JSON objects in a row, as `jq` prints them. */
export function jsonObjectRanges(text: string): [number, number][] | undefined {
  if (!STARTS_AS_JSON.test(text)) return undefined;
  const ranges: [number, number][] = [];
  let [start, depth, inString] = [0, 0, false];
  for (let index = 0; index < text.length && ranges.length <= MAX_DOCUMENTS; index++) {
    const character = text.charAt(index);
    if (inString) {
      if (character === "\\") index++;
      inString = character !== '"';
    } else if (character === "{") {
      if (depth++ === 0) start = index;
    } else if (depth === 0) {
      if (character.trim() !== "") return undefined;
    } else if (character === "}") {
      if (--depth === 0) ranges.push([start, index + 1]);
    } else inString = character === '"';
  }
  return depth === 0 && ranges.length > 1 ? ranges : undefined;
}
