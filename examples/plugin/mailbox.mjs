// A plugin that puts a question in a folder, and waits for someone to put the answer beside it.
import { createHash } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

/**
 * @param {string} folder
 * @returns {import("wakeless").TaskPlugin}
 */
export function mailbox(folder) {
  // All that is known of a task is found from its ID, so a restart loses nothing.
  /** @param {import("wakeless").PluginTask} task */
  const boxOf = (task) => join(folder, createHash("sha256").update(task.id).digest("hex").slice(0, 12));

  return {
    async handle(task) {
      const { question } = Object(task.config);
      if (typeof question !== "string") return { phase: "Failed", message: "give a question", retryable: false };
      const box = boxOf(task);
      await mkdir(box, { recursive: true });
      await writeFile(join(box, "question"), question);
      const answer = (await readFile(join(box, "answer"), { encoding: "utf8", flag: "a+" })).trim();
      if (answer) return { phase: "Succeeded", result: answer };
      return { phase: "Running", message: `write the answer to ${join(box, "answer")}`, recheckAfterMs: 200 };
    },
    abort: (task) => rm(join(boxOf(task), "question"), { force: true }),
    finalize: (task) => rm(boxOf(task), { recursive: true, force: true }),
  };
}
