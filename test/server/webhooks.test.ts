import { beforeAll, describe } from "vitest";
import { temporaryFile } from "../support/cli.ts";
import { type Server, startServer } from "../support/server.ts";
import { receivesWebhooks, WEBHOOK_OBJECTS } from "./webhooks.ts";

let server: Server;
beforeAll(async () => {
  const file = temporaryFile(WEBHOOK_OBJECTS.map((object) => JSON.stringify(object)).join("\n---\n"));
  server = await startServer(["--runtime", "host", "-f", file]);
});

describe.concurrent("on a server for this machine", () => {
  receivesWebhooks(() => ({ namespace: "default", sender: server.as(), reader: server }));
});
