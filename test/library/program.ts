// A project that has the package under test installed, and the plugin example in it.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inject } from "vitest";
import { temporaryFolder, waitFor } from "../support/cli.ts";

export function exampleProject(): string {
  const project = temporaryFolder();
  const installed = join(project, "node_modules/wakeless");
  mkdirSync(installed, { recursive: true });
  cpSync("package.json", join(installed, "package.json"));
  symlinkSync(dirname(inject("wakeless")), join(installed, "dist"));
  cpSync("examples/plugin", project, { recursive: true });
  mkdirSync(join(project, "mailbox"));
  return project;
}

export function boxesIn(project: string): string[] {
  return readdirSync(join(project, "mailbox")).map((name) => join(project, "mailbox", name));
}

/** Waits for this question, and answers it unless `answer` is undefined. */
export async function answerIn(project: string, question: string, answer?: string) {
  const holdsIt = (box: string) =>
    readdirSync(box).includes("answer") && readFileSync(join(box, "question"), "utf8") === question;
  const box = await waitFor(`the question "${question}"`, () => boxesIn(project).find(holdsIt));
  if (answer !== undefined) writeFileSync(join(box, "answer"), answer);
}
