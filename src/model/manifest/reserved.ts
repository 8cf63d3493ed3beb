/** The containers and volumes that Wakeless adds to a pod have such names. */
export const RESERVED_NAME_PREFIX = "wakeless-";
/** Of the annotations that stand for additions to the format, and of Wakeless's own records. */
export const ANNOTATION_PREFIX = "wakeless.dev/";
