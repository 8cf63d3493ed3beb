// The values that a run has evaluated. A replay reads them, and computes none of them again.

export const evaluatedNodeFields = {};

export const evaluatedRunFields = {};
