// node serve.mjs FOLDER NAMESPACE
// A controller for one namespace of the current context. Then: wakeless submit workflow.yaml -n NAMESPACE
import { serve } from "wakeless";
import { mailbox } from "./mailbox.mjs";

const stopping = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopping.abort());

await serve({
  namespace: process.argv[3] ?? "default",
  plugins: { mailbox: mailbox(process.argv[2] ?? "mailbox") },
  signal: stopping.signal,
  onLog: (level, message, fields) => console.log(level, message, fields),
});
