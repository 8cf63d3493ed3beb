// How the engine calls a task plugin, and what it hears back.

export interface PluginCall {
  /** The one key under the template's `plugin`. */
  readonly plugin: string;
  readonly operation: "handle" | "abort" | "finalize";
  readonly task: {
    /** The same for every call about one attempt, across restarts, and for no other attempt. */
    readonly id: string;
    readonly workflow: { readonly name: string; readonly namespace: string; readonly uid: string };
    readonly nodeName: string;
    /** What the template has under that key, with its tags replaced, as it was when the attempt began. */
    readonly config: unknown;
    readonly inputs: Readonly<Record<string, string>>;
  };
}

/** `abort` and `finalize` answer with nothing, once they are done. */
export type PluginAnswer =
  | { readonly phase: "Running"; readonly message?: string | undefined; readonly recheckAfterMs?: number | undefined }
  | {
      readonly phase: "Succeeded" | "Failed";
      readonly message?: string | undefined;
      readonly result?: string | undefined;
      readonly parameters?: Readonly<Record<string, string>> | undefined;
      /** Of a failure. A `System` fault is charged to the disruption budget. */
      readonly fault?: "User" | "System" | undefined;
      readonly retryable?: boolean | undefined;
    };
