// What the kubelet and Prometheus ask a controller or a server over HTTP.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { messageOf } from "./errors.ts";

export interface Address {
  /** Unset is every interface. */
  readonly host: string | undefined;
  readonly port: number;
}

export interface HealthSource {
  readiness(): { isReady: boolean; state: string };
  metrics(): Promise<string>;
}

export async function serveEndpoints(address: Address, health: HealthSource): Promise<Server> {
  const server = createServer((request, response) => {
    void answer(request.url?.split("?")[0], health)
      .catch((error: unknown): [number, string] => [500, `${messageOf(error)}\n`])
      .then(([status, body]) =>
        response.writeHead(status, { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" }).end(body),
      );
  });
  await once(server.listen(address), "listening");
  return server;
}

async function answer(path: string | undefined, health: HealthSource): Promise<[number, string]> {
  switch (path) {
    // It does not ask the API server: a restart would not bring that back.
    case "/healthz":
      return [200, "ok\n"];
    case "/readyz": {
      const { isReady, state } = health.readiness();
      return [isReady ? 200 : 503, `${state}\n`];
    }
    case "/metrics":
      return [200, await health.metrics()];
    default:
      return [404, "there are /healthz, /readyz and /metrics\n"];
  }
}
