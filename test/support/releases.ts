// What each release stored, as tools/fixtures recorded it.
import { existsSync, readdirSync, readFileSync } from "node:fs";

type Fixture = `${"local" | "cluster"}${"" | "-artifacts"}`;

const fileOf = (release: string, fixture: Fixture) => `test/fixtures/${release}/${fixture}.json`;

export const RELEASES = readdirSync("test/fixtures");

export function releasesWith(fixture: Fixture) {
  return RELEASES.filter((release) => existsSync(fileOf(release, fixture)));
}

export function storedBy(release: string, fixture: Fixture) {
  return JSON.parse(readFileSync(fileOf(release, fixture), "utf8"));
}
