// Signing in at a real OIDC provider, with two replicas that have the rights that `install --server` gives them.
import { once } from "node:events";
import { createServer } from "node:https";
import Provider from "oidc-provider";
import { generate } from "selfsigned";
import { Agent, fetch } from "undici";
import { afterAll, beforeAll, expect, test } from "vitest";
import { serverHomeRules, serverRules } from "../../../src/backends/kubernetes/install/rights.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { kubeconfigOf } from "../../support/cluster/users.ts";
import { INSTANT, type Server } from "../../support/server.ts";
import { workflow } from "../../support/workflows.ts";
import { accountWith, serverFor } from "./support.ts";

const GROUPS = {
  author: ["team-authors", "team-readers", "unrelated"],
  reader: ["team-readers"],
  outsider: ["unrelated"],
};
const CALLBACK = "https://wakeless.test/oauth2/callback";
const RULE = "workflows.argoproj.io/rbac-rule";

const cluster = useCluster({ startController: false });
const listener = createServer();
let replicas: Server[], brief: Server, dispatcher: Agent;

beforeAll(async () => {
  const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
  const { cert, private: key } = await generate([{ name: "commonName", value: "provider" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions,
  });
  listener.setSecureContext({ cert, key });
  dispatcher = new Agent({ connect: { ca: cert } });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const issuer = `https://127.0.0.1:${listener.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "wakeless", client_secret: "a secret: +/", redirect_uris: [CALLBACK] }],
    claims: { openid: ["sub"], email: ["email"], groups: ["groups"] },
    conformIdTokenClaims: false,
    cookies: { keys: ["for the tests"] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@team.test`, groups: GROUPS[sub] }),
    }),
  });
  listener.on("request", provider.callback());

  await api.create(cluster.path("secrets"), {
    metadata: { name: "oidc" },
    stringData: { id: "wakeless\n", secret: "a secret: +/" },
  });
  await api.create(cluster.path("secrets"), { metadata: { name: "keys" } });
  await accountWith(cluster, ["list workflows", "watch workflows"], {
    name: "readers",
    annotations: { [RULE]: '"team-readers" in groups' },
  });
  await accountWith(cluster, ["create workflows"], {
    name: "writers",
    annotations: { [RULE]: '"team-authors" in groups', [`${RULE}-precedence`]: "1" },
  });
  const kubeconfig = await kubeconfigOf(
    await accountWith(cluster, [...serverRules(), ...serverHomeRules("keys", { sso: ["oidc"] })]),
  );
  const sso = {
    issuer,
    rootCA: cert,
    redirectUrl: CALLBACK,
    clientId: { name: "oidc", key: "id" },
    clientSecret: { name: "oidc", key: "secret" },
    scopes: ["email", "groups"],
    filterGroupsRegex: ["^team-"],
  };
  [brief, ...replicas] = await Promise.all([
    serverFor(
      cluster,
      { sso: { ...sso, sessionExpiry: "5s", userInfoPath: "/me" } },
      ["--auth-mode", "sso"],
      kubeconfig,
    ),
    ...[1, 2].map(() => serverFor(cluster, { sso }, ["--keys-secret", "keys"], kubeconfig)),
  ]);
});

afterAll(() => listener.close().closeAllConnections());

/** As a browser would, up to where the provider sends it back. */
async function visitProvider(server: Server, login: string, destination = "/runs") {
  const cookies = new Map<string, string>();
  async function visit(url: string, form?: object) {
    const headers = { Cookie: [...cookies.values()].join("; ") };
    const answer = await fetch(url, {
      dispatcher,
      headers,
      redirect: "manual",
      ...(form && { method: "POST", body: new URLSearchParams(form) }),
    });
    for (const cookie of answer.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const location = answer.headers.get("Location");
    const page = await answer.text();
    if (location === null)
      return visit(url, { prompt: /name="prompt" value="(\w+)"/.exec(page)![1], login, password: "any" });
    return location.startsWith(CALLBACK) ? new URL(location) : visit(new URL(location, url).href);
  }
  const { pathname, search } = await visit(
    `${server.origin}/oauth2/redirect?redirect=${encodeURIComponent(destination)}`,
  );
  return { path: pathname + search, cookie: cookies.get("wakeless-sign-in") };
}

async function signIn(login: string, [first, second = first] = replicas, destination?: string) {
  const { path, cookie } = await visitProvider(first, login, destination);
  const answer = await second.as().send("GET", path, undefined, { Cookie: cookie });
  const session = answer.headers.getSetCookie().find((each) => each.startsWith("authorization="));
  return { ...answer, session, Cookie: session?.split(";")[0] };
}

test("a person acts as the account whose rule fits, on any replica, and their runs say who made them", async () => {
  const [author, reader] = [await signIn("author"), await signIn("reader")];
  expect([author.status, author.headers.get("Location")]).toEqual([302, "/runs"]);
  expect(author.session).toMatch(/HttpOnly; Secure; SameSite=Lax/);
  const send = ({ Cookie }, method, path, body?, more = {}) =>
    replicas[0].as().send(method, `/api/v1/${path}`, body, { Cookie, ...more });
  expect((await send(author, "GET", "userinfo")).body).toMatchObject({
    subject: "author",
    email: "author@team.test",
    groups: ["team-authors", "team-readers"],
    serviceAccountName: "writers",
  });
  const create = (person, headers?) =>
    send(person, "POST", `workflows/${cluster.namespace}`, { workflow: workflow(INSTANT.templates) }, headers);
  expect((await create(author)).body.metadata.labels).toEqual({
    "workflows.argoproj.io/creator": "author",
    "workflows.argoproj.io/creator-email": "author.at.team.test",
  });
  expect((await create(reader)).status).toBe(403);
  expect((await create(author, { Origin: "https://other.test" })).status).toBe(403);
  const asBearer = replicas[1].as(decodeURIComponent(reader.Cookie.replace("authorization=", "")));
  expect((await asBearer.send("GET", `/api/v1/workflows/${cluster.namespace}`)).status).toBe(200);
});

test("whoever fits no rule gets no session", async () => {
  expect(await signIn("outsider")).toMatchObject({
    status: 403,
    session: undefined,
    body: expect.stringContaining("outsider@team.test"),
  });
});

test("a sign-in ends only in the browser that began it, once, and on a page of the server's", async () => {
  const [mine, theirs] = [await visitProvider(replicas[0], "reader"), await visitProvider(replicas[0], "author")];
  const finish = async (path: string, Cookie = "") =>
    (await replicas[0].as().send("GET", path, undefined, { Cookie })).status;
  expect([await finish(theirs.path), await finish(theirs.path, mine.cookie)]).toEqual([401, 401]);
  expect([await finish(mine.path, mine.cookie), await finish(mine.path, mine.cookie)]).toEqual([302, 401]);
  expect((await replicas[0].as(`v2:${mine.cookie.split("=")[1]}`).send("GET", "/api/v1/userinfo")).status).toBe(401);
  for (const elsewhere of ["//other.test/a", "/\\other.test", "https://other.test", "/.//other.test"]) {
    expect((await signIn("reader", replicas, elsewhere)).headers.get("Location")).toMatch(/^\/(other\.test)?$/);
  }
});

test("a session ends, and a server for sso alone takes no Kubernetes token", async () => {
  const { Cookie } = await signIn("reader", [brief]);
  const status = async (server: Server) =>
    (await server.as().send("GET", "/api/v1/userinfo", undefined, { Cookie })).status;
  expect([await status(brief), await status(replicas[0])]).toEqual([200, 401]);
  await waitFor("the session to end", async () => (await status(brief)) === 401);
  const token = await accountWith(cluster, []);
  expect([
    (await brief.as(token).send("GET", "/api/v1/info")).status,
    (await replicas[0].as(token).send("GET", "/api/v1/info")).status,
  ]).toEqual([401, 200]);
});

test("a watch ends once its person acts as another account", async () => {
  const { Cookie } = await signIn("reader");
  const watch = await replicas[0]
    .as(decodeURIComponent(Cookie.replace("authorization=", "")))
    .stream(`workflow-events/${cluster.namespace}`);
  await accountWith(cluster, [], { name: "demoted", annotations: { [RULE]: 'sub == "reader"' } });
  expect((await watch.ended).at(-1).error).toMatchObject({
    http_code: 403,
    message: expect.stringContaining("demoted"),
  });
});

test("a rule that is broken refuses those who are signed in too", async () => {
  const { Cookie } = await signIn("reader");
  await api.patch(cluster.path("serviceaccounts", "writers"), { metadata: { annotations: { [RULE]: "groups +" } } });
  const refusal = await waitFor("the refusal", async () => {
    const answer = await replicas[0].as().send("GET", "/api/v1/userinfo", undefined, { Cookie });
    return answer.status !== 200 && answer;
  });
  expect(refusal).toMatchObject({ status: 403, body: { message: expect.stringContaining("writers is broken") } });
});
