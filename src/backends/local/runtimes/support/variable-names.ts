import type { RuntimeName } from "../runtime.ts";

/** Kubernetes' rule: printable ASCII, without =. */
const VALID_NAME = /^[ -<>-~]+$/;
/** To an engine, a space in a name is an error, # starts a comment, and * makes it a pattern. */
const UNFIT_FOR_ENGINES = /^#|[ *]/;

/** Why a step in this runtime cannot have an environment variable of this name, if it cannot. */
export function refusalOfVariable(name: string, runtime: RuntimeName): string | undefined {
  if (!VALID_NAME.test(name)) {
    return `"${name}" is not a valid name for an environment variable: use printable ASCII characters other than =`;
  }
  if (runtime !== "container" || !UNFIT_FOR_ENGINES.test(name)) return undefined;
  return `the container runtime cannot pass the variable "${name}": its name has a space or *, or starts with #`;
}
