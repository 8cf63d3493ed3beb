// What Prometheus and the kubelet learn of a server.
import type { MiddlewareHandler } from "hono";
import { routePath } from "hono/route";
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Site } from "../service/team/session.ts";
import type { HealthSource } from "../util/endpoints.ts";
import type { Env } from "./request.ts";

export function observe(
  { index }: Site,
  quotas: Env["Variables"]["quotas"],
): { middleware: MiddlewareHandler; health: HealthSource } {
  const registry = new Registry();
  const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
    name: `wakeless_server_${name}`,
    help,
    registers: [registry],
  });
  const gauge = (name: string, help: string, read: () => number): Gauge =>
    new Gauge({
      ...named(name, help),
      collect() {
        this.set(read());
      },
    });
  const labelNames = ["method", "route"] as const;
  const requests = new Counter({
    ...named("requests_total", "Requests that were answered"),
    labelNames: [...labelNames, "code"],
  });
  const durations = new Histogram({ ...named("request_duration_seconds", "Until the answer began"), labelNames });
  gauge("open_streams", "Watches and logs that are being sent", () => quotas.streams.used);
  gauge("open_downloads", "Artifacts that are being sent", () => quotas.downloads.used);
  gauge("live_runs", "Runs that it holds in memory", () => index.size);
  collectDefaultMetrics({ register: registry });
  return {
    async middleware(context, next) {
      const stop = durations.startTimer();
      await next();
      // The pattern, since a path would give a series for each run.
      const labels = { method: context.req.method, route: routePath(context) };
      stop(labels);
      requests.inc({ ...labels, code: context.res.status });
    },
    health: {
      readiness: () => ({ isReady: index.hasListed, state: index.hasListed ? "serving" : "listing" }),
      metrics: () => registry.metrics(),
    },
  };
}
