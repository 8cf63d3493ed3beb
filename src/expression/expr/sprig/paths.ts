// Slash-separated paths, as Go's `path` package reads them.
import { split } from "../functions/strings.ts";
import { type Context, define, type Library, text } from "../signature.ts";

function clean(path: string, { budget }: Context): string {
  const isAbsolute = path.startsWith("/");
  const kept: string[] = [];
  for (const part of split(path, "/", -1, budget)) {
    if (part === "" || part === ".") continue;
    if (part === ".." && kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (part !== ".." || !isAbsolute) kept.push(part);
  }
  return (isAbsolute ? "/" : "") + kept.join("/") || ".";
}

export const SPRIG_PATHS: Library = {
  clean: define([text], clean),
  base: define(
    [text],
    (path, { budget }) => split(path, "/", -1, budget).findLast((part) => part !== "") ?? (path === "" ? "." : "/"),
  ),
  dir: define([text], (path, context) => clean(path.slice(0, path.lastIndexOf("/") + 1), context)),
  ext: define([text], (path) =>
    path.lastIndexOf(".") > path.lastIndexOf("/") ? path.slice(path.lastIndexOf(".")) : "",
  ),
  isAbs: define([text], (path) => path.startsWith("/")),
};
