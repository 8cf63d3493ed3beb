import type { IncomingHttpHeaders } from "node:http";
import { buffer, text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { bench, secret, serve } from "./support.ts";

describe("an http artifact", () => {
  test("is put with its length, and unpacked when it comes back", async () => {
    const { write, read, save, fetch } = bench();
    let body = Buffer.alloc(0);
    let length: string | undefined;
    const url = await serve(async (request, response) => {
      if (request.method !== "PUT") return void response.end(body);
      [body, length] = [await buffer(request), request.headers["content-length"]];
      response.writeHead(201).end();
    });
    write({ "source/a": "1", "source/b/c": "2" });
    await save({ http: { url } }, "source");
    await fetch({ http: { url } }, "target");
    expect([read("target"), length]).toEqual([read("source"), String(body.length)]);
    await expect(save({ http: { url }, archive: { none: {} } }, "source")).rejects.toThrow("unless it is archived");
  });

  test("follows redirects, and shows its headers and password only to its own origin", async () => {
    const { read, fetch } = bench({ user: "me", password: "word\n" });
    const seen: IncomingHttpHeaders[] = [];
    const other = await serve(({ headers }, response) => void (seen.push(headers), response.end("found")));
    const url = await serve(({ headers, url: path }, response) => {
      seen.push(headers);
      response.writeHead(302, { location: path === "/" ? "/next" : other }).end();
    });
    const auth = { basicAuth: { usernameSecret: secret("user"), passwordSecret: secret("password") } };
    await fetch({ http: { url, auth, headers: [{ name: "X-Token", value: "t" }] } }, "target");
    const own = [`Basic ${btoa("me:word")}`, "t"];
    expect(seen.map((each) => [each.authorization, each["x-token"]])).toEqual([own, own, [undefined, undefined]]);
    expect(read("target")).toEqual({ "": "found" });
  });

  test("gets a token from a server that wants the client's credentials in the form", async () => {
    const url = await serve(async (request, response) => {
      if (request.method === "GET") return void response.end(request.headers.authorization);
      const form = new URLSearchParams(await text(request));
      response.statusCode = form.get("client_secret") === "s&s" ? 200 : 401;
      response.end(JSON.stringify({ access_token: `for ${form.get("scope")}` }));
    });
    const { read, fetch } = bench({ id: "me", right: "s&s", wrong: "x", url: `${url}/hidden` });
    const using = (key: string) => {
      const secrets = { clientIDSecret: secret("id"), clientSecretSecret: secret(key), tokenURLSecret: secret("url") };
      return { http: { url, auth: { oauth2: { ...secrets, scopes: ["a", "b"] } } } };
    };
    await fetch(using("right"), "target");
    expect(read("target")).toEqual({ "": "Bearer for a b" });
    await expect(fetch(using("wrong"), "other")).rejects.toThrow(
      /^no OAuth2 token: POST to the token URL answered 401/,
    );
  });

  const oauth2 = { clientIDSecret: secret("id"), clientSecretSecret: secret("key"), tokenURLSecret: secret("url") };

  test("does not take the client's credentials to where a token server redirects", async () => {
    const seen: string[] = [];
    const other = await serve(async (request, response) => void (seen.push(await text(request)), response.end()));
    const url = await serve((request, response) =>
      request.resume().on("end", () => response.writeHead(307, { location: other }).end()),
    );
    const { fetch } = bench({ id: "me", key: "hunter2", url });
    const error = await fetch({ http: { url, auth: { oauth2 } } }, "target").catch(String);
    expect(seen).toEqual([]);
    expect(error).toContain("redirects to another origin");
  });

  test("reads only so much of a token server's answer", async () => {
    const url = await serve((_, response) => void response.write(" ".repeat(2 * 1024 * 1024)));
    const { fetch } = bench({ id: "me", key: "hunter2", url });
    await expect(fetch({ http: { url, auth: { oauth2 } } }, "target")).rejects.toThrow("its answer is over");
  });

  test("says so if its connection keeps breaking", async () => {
    const url = await serve((_, response) => {
      response.writeHead(200, { "content-length": 10_000 }).write("y".repeat(5000), () => response.destroy());
    });
    await expect(bench().fetch({ http: { url } }, "target")).rejects.toThrow(`the connection to ${url}/ broke`);
  });

  test("starts again after a 503 and after a broken connection", async () => {
    const { read, fetch } = bench();
    let requests = 0;
    const url = await serve((_, response) => {
      response.writeHead(++requests === 1 ? 503 : 200, { "content-length": 10_000 });
      if (requests === 2) response.write("y".repeat(5000), () => response.destroy());
      else response.end("x".repeat(10_000));
    });
    await fetch({ http: { url } }, "in/target");
    expect([read("in"), requests]).toEqual([{ target: "x".repeat(10_000) }, 3]);
  });

  test("is optional only for a 404, and its errors leave out the query", async () => {
    const { fetch } = bench();
    const origin = await serve(({ url = "" }, response) => void response.writeHead(Number(url.slice(1, 4))).end());
    const answering = (status: number) => ({ http: { url: `${origin}/${status}?signature=x` }, optional: true });
    expect(await fetch(answering(404), "a")).toBe("missing");
    await expect(fetch(answering(403), "a")).rejects.toThrow(new Error(`GET ${origin}/403 answered 403 Forbidden`));
    await expect(fetch({ http: { url: "file:///absent" } }, "a")).rejects.toThrow("not an http or https URL");
  });

  test("stops when told to, and leaves nothing", async () => {
    const { read, fetch, abort } = bench();
    const url = await serve((_, response) => void response.write("x".repeat(10_000), abort));
    await expect(fetch({ http: { url } }, "in/target")).rejects.toThrow("aborted");
    expect(read("in")).toEqual({});
  });
});
