// What the steps themselves say that they did: each appends a line to one file on the node as it starts, and as it ends.
import { readFile } from "node:fs/promises";
import { z } from "zod";

export const RUN_LABEL = "workflows.argoproj.io/workflow";
export const NODE_ANNOTATION = "workflows.argoproj.io/node-name";

const LEDGER_MOUNT = { name: "ledger", mountPath: "/ledger" };

const entrySchema = z
  .tuple([z.enum(["start", "end"]), z.string(), z.string(), z.string()])
  .transform(([mark, run, node, podUid]) => ({ mark, run, node, podUid }));

export type Entry = z.infer<typeof entrySchema>;

export function ledgerVolume(file: string): object {
  return { name: LEDGER_MOUNT.name, hostPath: { path: file, type: "File" } };
}

/** A container that runs `script` between its two entries. It writes no end if the script fails or is interrupted. */
export function recordedContainer(script: string, mounts: readonly object[] = []): object {
  const write = (mark: string): string =>
    `printf '${mark}\\t%s\\t%s\\t%s\\n' "$RUN" "$NODE" "$POD_UID" >> ${LEDGER_MOUNT.mountPath}`;
  const fields = {
    RUN: `metadata.labels['${RUN_LABEL}']`,
    NODE: `metadata.annotations['${NODE_ANNOTATION}']`,
    POD_UID: "metadata.uid",
  };
  // A shell acts on a signal only while it is not waiting for a foreground command.
  const lines = ["trap 'exit 143' TERM", write("start"), `(${script}) &`, "wait $!", write("end")];
  return {
    image: "busybox:1.37",
    command: ["sh", "-ec", lines.join("\n")],
    env: Object.entries(fields).map(([name, fieldPath]) => ({ name, valueFrom: { fieldRef: { fieldPath } } })),
    volumeMounts: [LEDGER_MOUNT, ...mounts],
  };
}

export async function readLedger(file: string): Promise<Entry[]> {
  const lines = (await readFile(file, "utf8")).split("\n").slice(0, -1);
  return lines.map((line) => entrySchema.parse(line.split("\t")));
}
