// What the record keeps about a run and its nodes that Argo's status has no field for.

export const nodeStateFields = {};

export const runStateFields = {};
