// A Secret whose value is easy to search for, and steps that tempt Wakeless to repeat it.
import { once } from "node:events";
import { createServer } from "node:http";
import type { TestContext } from "vitest";
import { shell } from "./workflows.ts";

export const MARKER = "hush7Qx9marker";

export const markedSecret = {
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "marked" },
  data: { token: btoa(MARKER) },
};

const ref = { name: "marked", key: "token" };

/** The fields of a container that has it as `TOKEN`. */
export const withMarkedSecret = {
  env: [{ name: "TOKEN", valueFrom: { secretKeyRef: ref } }],
};

/** Base64 spells it in three ways, by where it starts. The characters at either end depend on its neighbours. */
const SPELLINGS = [MARKER, ...["", "-", "--"].map((before) => btoa(before + MARKER).slice(4, -4))];

/** Each with the text around it. */
export function spellingsIn(text: string): string[] {
  return SPELLINGS.flatMap((spelling) => new RegExp(`.{0,120}${spelling}`).exec(text) ?? []);
}

/** It refuses every request, and quotes the credentials in each place where a client looks for a reason. */
async function startTalkativeServer(host: string, { onTestFinished }: TestContext): Promise<string> {
  const server = createServer(({ headers: { authorization = "" } }, response) => {
    const quoted = authorization.startsWith("Basic ") ? atob(authorization.slice(6)) : authorization;
    const isS3 = authorization.startsWith("AWS4");
    const headers = { "www-authenticate": "Basic", "content-type": isS3 ? "application/xml" : "text/plain" };
    response.writeHead(authorization ? 403 : 401, `not ${quoted}`, headers);
    response.end(isS3 ? `<Error><Code>Denied</Code><Message>not ${quoted}</Message></Error>` : `not ${quoted}`);
  });
  await once(server.listen(0, host), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `${host}:${server.address().port}`;
}

/** Templates whose steps all fail, with the value in what a server or a runtime says. */
export async function quotingSteps(host: string, context: TestContext) {
  const address = await startTalkativeServer(host, context);
  const url = `http://${address}/thing`;
  const basicAuth = { usernameSecret: ref, passwordSecret: ref };
  const s3 = { endpoint: address, insecure: true, bucket: "b", key: "k", accessKeySecret: ref, secretKeySecret: ref };
  const fetching = (name: string, location: object) =>
    shell(name, "true", { inputs: { artifacts: [{ name: "in", path: "in", ...location }] } });
  const container = { ...withMarkedSecret, command: ["psql $(TOKEN)"] };
  const templates = [
    shell("program", "", { container }),
    shell("captured", "", { container, outputs: { parameters: [{ name: "out", valueFrom: { path: "out" } }] } }),
    fetching("s3", { s3 }),
    fetching("http", { http: { url, auth: { basicAuth } } }),
    fetching("git", { git: { repo: url, ...basicAuth } }),
    shell("upload", "touch out", { outputs: { artifacts: [{ name: "out", path: "out", s3 }] } }),
    { name: "call", http: { url, headers: [{ name: "X-Token", valueFrom: { secretKeyRef: ref } }] } },
    { name: "refused", http: { url, headers: [{ name: "Authorization", valueFrom: { secretKeyRef: ref } }] } },
    {
      name: "judged",
      http: {
        url,
        headers: [{ name: "Authorization", valueFrom: { secretKeyRef: ref } }],
        successCondition: "asInt(response.body) > 0",
      },
    },
  ];
  const main = { name: "main", steps: [templates.map(({ name }) => ({ name, template: name }))] };
  return [main, ...templates];
}
