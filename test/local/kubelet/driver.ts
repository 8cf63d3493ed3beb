// A kubelet in a process of its own, to be killed or run as another user. It runs the pods in turn and prints the results.
import { readFileSync } from "node:fs";
import { chooseRuntime } from "../../../src/backends/local/runtimes/choose.ts";
import { Harness } from "./harness.ts";

async function main() {
  const { folder, runtime, manifests, supplied = [] } = JSON.parse(readFileSync(0, "utf8"));
  const kubelet = new Harness(folder, await chooseRuntime(runtime), { supplied });
  process.on("SIGINT", () => console.error("interrupted"));
  const results = [];
  for (const manifest of manifests) {
    if (manifest.kind === "Pod") results.push(await kubelet.run(manifest));
    else await kubelet.platform.create(manifest);
  }
  await kubelet.platform.close();
  console.log(JSON.stringify(results));
}

void main();
