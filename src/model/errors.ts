import { ExpressionError } from "../expression/errors.ts";

/** An error in a manifest that shows only at run time. It ends the node that it concerns as Error. */
export class TemplateError extends Error {
  override readonly name = "TemplateError";
}

/** Runs `work`, and returns the error if it raises one that is the user's. Any other is our bug, and is rethrown. */
export function catchTemplateError<T>(work: () => T): T | TemplateError {
  try {
    return work();
  } catch (error) {
    if (error instanceof TemplateError) return error;
    if (error instanceof ExpressionError) return new TemplateError(error.message, { cause: error });
    throw error;
  }
}

/** Runs `work`, and puts `context` before the message of a user's error that it raises. */
export function prefixError<T>(context: string, work: () => T): T {
  const result = catchTemplateError(work);
  if (result instanceof TemplateError) throw new TemplateError(`${context}: ${result.message}`, { cause: result });
  return result;
}

/** The run as a whole asks too much. It is thrown out of the engine, so that all it has built can be let go. */
export class RunLimitError extends Error {
  override readonly name = "RunLimitError";
}

/** The edit does not fit the run as it stands. The run is as it was. */
export class ActionRefusal extends Error {
  override readonly name = "EditRefusal";
}
