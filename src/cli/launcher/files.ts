/** Beside the executable. It holds one function expression, which takes `require` and `__dirname`. */
export const BUNDLE_FILE = "command.js";
/** Beside the executable, or in the home. */
export const CODE_CACHE_FILE = "code-cache.v8";
