import { describe } from "vitest";
import { Cluster } from "../../tools/simulation/cluster/cluster.ts";
import { Connection } from "../../tools/simulation/connection.ts";
import { Random } from "../../tools/simulation/random.ts";
import { MINUTE_MS, VirtualTime } from "../../tools/simulation/virtual-time.ts";
import { testContract } from "./contract.ts";

describe("the simulated cluster", () => {
  testContract(async () => {
    const time = new VirtualTime();
    const cluster = new Cluster(time, new Random(1));
    const connection = new Connection(
      cluster,
      { fateOf: () => ({}), lagMs: () => 0, land: (call, actor) => cluster.server.answer(call, actor) },
      { name: "test", after: (delayMs, callback) => time.after(delayMs, callback), crash: () => {} },
    );
    const whileTimePasses = async <T>(answer: Promise<T>) => {
      let answered = false;
      void answer.then(() => (answered = true));
      await time.runUntil(() => answered, MINUTE_MS);
      return answer;
    };
    return {
      transport: {
        request: (request) => whileTimePasses(connection.request(request)),
        stream: (request, onLine) => whileTimePasses(connection.stream(request, (line) => void onLine(line))),
        close: () => connection.close(),
      },
      async createNamespace() {
        const metadata = { name: "contract", uid: "", resourceVersion: "" };
        return cluster.registry.create({ apiVersion: "v1", kind: "Namespace", metadata }, "test").metadata.name;
      },
      pause: (durationMs) => time.runFor(durationMs),
    };
  });
});
