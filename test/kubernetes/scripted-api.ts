// A transport whose every answer the test gives, on a clock that the test moves.
import { KubeClient } from "../../src/kube/client.ts";
import { VirtualTime } from "../../tools/simulation/virtual-time.ts";

export const REQUEST_TIMEOUT_MS = 5000;

export function failure(code, reason, message = reason) {
  return { kind: "Status", apiVersion: "v1", status: "Failure", code, reason, message };
}

export function listOf(items, metadata = {}) {
  return { metadata: { resourceVersion: "100", ...metadata }, items };
}

export function metadataOf(name, overrides = {}) {
  const creationTimestamp = "2030-01-01T00:00:00Z";
  return { name, namespace: "ci", uid: `${name}-uid`, resourceVersion: "5", creationTimestamp, ...overrides };
}

export function workflowObject(status, metadata = {}) {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: metadataOf("run", metadata),
    spec: {},
    status,
  };
}

/** Requests take their answers from `script`, in order. Once it is empty they hang until `answer` is called. */
export function scriptedApi(script = [], options = {}) {
  const time = new VirtualTime();
  const clock = { now: () => time.now(), after: (ms, callback) => time.after(ms, callback), random: () => 0.5 };
  const calls = [];
  const warnings = [];
  const send = ({ method, path, body, contentType, signal }, onLine) =>
    new Promise((resolve, reject) => {
      const url = new URL(path, "https://cluster.test");
      const answer = (object, warned = []) => {
        const text = typeof object === "string" ? object : JSON.stringify(object);
        resolve({ status: object.code ?? 200, body: text, warnings: warned, retryAfter: object.retryAfter });
      };
      signal.addEventListener("abort", () => reject(new Error("aborted")));
      calls.push({
        method,
        path: url.pathname,
        query: Object.fromEntries(url.searchParams),
        body: body && JSON.parse(body),
        contentType,
        signal,
        answer,
        reject,
        onLine,
        emit: (type, object) => onLine(JSON.stringify({ type, object })),
      });
      if (!onLine && script.length > 0) answer(script.shift());
    });
  const client = new KubeClient({ request: send, stream: send, close() {} }, clock, {
    requestTimeoutMs: REQUEST_TIMEOUT_MS,
    onWarning: (text) => warnings.push(text),
    ...options,
  });
  return { client, clock, time, calls, warnings, script, settle: () => time.runFor(0) };
}
