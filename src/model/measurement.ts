// One reading of a metric that a manifest defines.

export type Reading =
  | { readonly type: "counter"; readonly value: number }
  | { readonly type: "gauge"; readonly operation: "Set" | "Add" | "Sub"; readonly value: number }
  | { readonly type: "histogram"; readonly buckets: readonly number[]; readonly value: number }
  /** A gauge of the seconds since this time, until a later reading sets it or its run is gone. */
  | { readonly type: "realtime"; readonly since: number };

export interface Measurement {
  /** As the manifest has it, with no prefix. */
  readonly name: string;
  readonly help: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly reading: Reading;
}
