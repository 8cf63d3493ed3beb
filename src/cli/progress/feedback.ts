import type { Feedback } from "../../model/feedback.ts";
import { FEEDBACK } from "../terminal/feedback.ts";

/** For a command that may run the teardowns of an earlier local run. Few do, so the code is loaded only then. */
export const NARRATING_FEEDBACK: Feedback = {
  ...FEEDBACK,
  followTeardowns: async (run, id) => (await import("./follower.ts")).followTeardowns(run, id),
};
