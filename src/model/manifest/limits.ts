// Bounds on input, so that no file or object can exhaust memory, time or the stack.

export const MAX_FILE_BYTES = 16 * 1024 * 1024;
/** In one file. Size alone is no bound, since the parser takes some hundred bytes for a token of one. */
export const MAX_TOKENS = 1_000_000;
/** The same for YAML inside a string, which a controller parses on the thread that every run shares. */
export const MAX_EMBEDDED_TOKENS = 200_000;
export const MAX_DOCUMENTS = 10_000;
/** Levels of maps and lists. An inline template takes four. */
export const MAX_NESTING = 100;
export const TOO_DEEP = `maps and lists are nested more than ${MAX_NESTING} levels deep`;
/** Values that the aliases of one file may add to it. */
export const MAX_ALIASED_VALUES = 1_000_000;
/** The same for YAML inside a string. It goes by length, because one workflow can hold thousands of such strings. */
export const MAX_ALIASED_VALUES_PER_CHARACTER = 2;
/** For one document, of each of these: errors, unsupported features and warnings. */
export const MAX_PROBLEMS = 100;
/** Of `templateDefaults`, times the number of templates: each template is checked with its own copy. */
export const MAX_DEFAULTED_CHARACTERS = 8 * 1024 * 1024;
/** A resource template's condition or JSONPath. Their parsers take more than linear time on a long one. */
export const MAX_QUERY_LENGTH = 4096;
export const QUERY_TOO_LONG = `it is longer than the limit of ${MAX_QUERY_LENGTH} characters`;
