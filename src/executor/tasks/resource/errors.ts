/** The cluster can have no such object: its manifest is faulty, or its kind is not served. */
export class UnfitObjectError extends Error {}
