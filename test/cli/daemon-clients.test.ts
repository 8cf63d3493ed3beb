// Each run is on a made-up machine with no route out, so a request that misses its daemon goes nowhere.
import { spawnSync } from "node:child_process";
import { beforeEach, expect, inject, test } from "vitest";
import { temporaryFile, temporaryFolder } from "../support/cli.ts";
import { skipUnlessPodNetworks } from "../support/runtimes.ts";
import { nodeNamed, parameters, shell, workflow } from "../support/workflows.ts";

beforeEach(skipUnlessPodNetworks);

const ADDRESS = "{{inputs.parameters.ip}}:8080";
const HOST_NETWORK = { podSpecPatch: "hostNetwork: true" };

/** Serves a word, a git repository, a list of keys, and whatever is put to it. */
const SERVER = `
  const stored = new Map([["/word", "hello"], ["/bucket/", "<ListBucketResult><Contents><Key>in/a</Key></Contents></ListBucketResult>"]]);
  child_process.execSync("git init -q /tmp/r && cd /tmp/r && echo cloned >f && git add f && " +
    "git -c user.name=n -c user.email=n@example.com commit -qm m && git update-server-info");
  http.createServer(async (request, response) => {
    const path = request.url.split("?")[0], file = "/tmp/r/.git" + path.slice("/repo".length);
    if (request.method === "PUT") stored.set(path, Buffer.concat(await request.toArray()));
    if (path.startsWith("/repo/") && fs.existsSync(file)) stored.set(path, fs.readFileSync(file));
    response.writeHead(stored.has(path) ? 200 : 404).end(request.method === "GET" ? stored.get(path) : "");
  }).listen(8080);
  process.on("SIGTERM", () => process.exit());`;

function runWithDaemon(clients: { name: string; inputs?: object }[], daemon = {}) {
  const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1 };
  const calls = clients.map(({ name }) => [{ name, template: name, arguments: parameters({ ip: "{{steps.d.ip}}" }) }]);
  const manifest = workflow(
    [
      { name: "main", steps: [[{ name: "d", template: "d" }], ...calls] },
      {
        name: "d",
        daemon: true,
        container: { image: "node", command: ["node", "-e", SERVER], readinessProbe },
        ...daemon,
      },
      ...clients.map((client) => ({ ...client, inputs: { ...client.inputs, parameters: [{ name: "ip" }] } })),
    ],
    { activeDeadlineSeconds: 45 },
  );
  const asUser = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  const machine = [...asUser, "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"];
  const command = [
    process.execPath,
    inject("wakeless"),
    "run",
    temporaryFile(manifest),
    "--runtime=sandbox",
    "-o",
    "json",
  ];
  const env = { ...process.env, WAKELESS_HOME: temporaryFolder() };
  const { stdout, stderr } = spawnSync("unshare", [...machine, ...command], { env, encoding: "utf8" });
  return { run: JSON.parse(stdout), stderr };
}

test("HTTP templates, data templates and transfers reach a daemon", { timeout: 60_000 }, () => {
  const s3 = (key: string) => ({ endpoint: ADDRESS, insecure: true, bucket: "bucket", key });
  const places = { web: { http: { url: `http://${ADDRESS}/put` } }, store: { s3: s3("put") } };
  const artifacts = Object.entries(places).map(([name, place]) => ({ name, path: `/tmp/${name}`, ...place }));
  const repository = { name: "repo", path: "/tmp/repo", git: { repo: `http://${ADDRESS}/repo` } };
  const { run, stderr } = runWithDaemon([
    { name: "ask", http: { url: `http://${ADDRESS}/word` } },
    { name: "list", data: { source: { artifactPaths: { name: "in", s3: s3("in") } }, transformation: [] } },
    shell("save", "echo web >/tmp/web; echo store >/tmp/store", { outputs: { artifacts } }),
    shell("fetch", "cd /tmp; cat web store repo/f >all", {
      inputs: { artifacts: [...artifacts, repository] },
      outputs: { parameters: [{ name: "all", valueFrom: { path: "/tmp/all" } }] },
    }),
  ]);
  expect(run.status.phase, stderr).toBe("Succeeded");
  expect(["ask", "list"].map((name) => nodeNamed(run, name).outputs.result)).toEqual(["hello", '["in/a"]']);
  expect(nodeNamed(run, "fetch").outputs.parameters[0].value).toBe("web\nstore\ncloned");
});

const client = (more = {}) => shell("client", `node -e 'fetch("http://${ADDRESS}/word")'`, more);

test.for([
  ["the daemon", HOST_NETWORK, {}],
  ["its client", {}, HOST_NETWORK],
])("a daemon is reached if only %s has hostNetwork", ([, daemon, own]) => {
  const { run, stderr } = runWithDaemon([client(own)], daemon);
  expect(run.status.phase, stderr).toBe("Succeeded");
  expect(stderr).toContain("all of its steps share this machine's network");
});
