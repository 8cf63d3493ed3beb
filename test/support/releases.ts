// What each release stored, as tools/fixtures recorded it.
import { readdirSync, readFileSync } from "node:fs";

export const RELEASES = readdirSync("test/fixtures");

export function storedBy(release: string, place: "local" | "cluster") {
  return JSON.parse(readFileSync(`test/fixtures/${release}/${place}.json`, "utf8"));
}
