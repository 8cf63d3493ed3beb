// The dashboard in a real browser, over real local runs.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, expect, it } from "vitest";
import { viewOfAudit } from "../../src/views/audit.ts";
import { launchChromium } from "../../tools/benchmarks/chromium.ts";
import { FakeCluster, pod, run as argoRun, under } from "../audit/fake-cluster.ts";
import { runCli, temporaryFolder } from "../support/cli.ts";
import { startUi, type Ui } from "../support/dashboard.ts";
import { inputs, parameters, shell, workflow } from "../support/workflows.ts";

let browser: Browser;
let ui: Ui;
let page: Page;
/** Errors, breaches of the content policy, and requests that leave the dashboard. */
let troubles: string[];

beforeAll(async () => {
  [browser, ui] = await Promise.all([launchChromium(), startUi()]);
});
afterAll(() => browser?.close());

beforeEach(async () => {
  troubles = [];
  page = await browser.newPage({ viewport: { width: 1440, height: 900 }, reducedMotion: "reduce" });
  page.on("pageerror", (error) => troubles.push(String(error)));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && troubles.push(message.text()));
  page.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || troubles.push(request.url()));
});
afterEach(async () => {
  await page.close();
  expect(troubles).toEqual([]);
});

const inOrder = (...names: string[]) => ({ name: "main", steps: names.map((name) => [{ name, template: name }]) });
const open = (name: string) => page.goto(`${ui.origin}/runs/default/${name}#token=${ui.token}`);
const card = (name: string) => page.getByRole("group", { name: "Graph" }).getByRole("link", { name });
const runIs = (state: string) => page.getByRole("status").getByText(state, { exact: true }).waitFor();
const link = (name: string) => page.getByRole("link", { name });
const log = () => page.getByRole("log");

/** A file that a step can wait for. */
function gate() {
  const path = join(temporaryFolder(), "gate");
  return { path, wait: `until [ -e ${path} ]; do sleep 0.05; done`, open: () => writeFileSync(path, "") };
}

async function confirm(verb: string) {
  await page.getByRole("dialog").getByRole("button", { name: verb }).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

async function choose(verb: string) {
  await page.getByRole("button", { name: verb, exact: true }).click();
  await confirm(verb);
}

it("follows a live run from the empty list to its end, with its log", async () => {
  await page.goto(ui.address);
  await page.getByText("No runs yet").waitFor();
  expect(page.url()).toBe(`${ui.origin}/`);

  const hold = gate();
  const templates = [
    inOrder("build", "ship"),
    shell("build", `echo one; ${hold.wait}; echo two`),
    shell("ship", "true"),
  ];
  ui.run(workflow(templates, {}, { name: "live" }));
  await link("live").click();
  await card("Not started ship").waitFor();
  await card("Running build").click();
  await log().getByText("one").waitFor();
  expect(await log().innerText()).not.toContain("two");

  hold.open();
  await log().getByText("two").waitFor();
  await card("Succeeded ship").waitFor();
  await runIs("Succeeded");
  await link("Resources").click();
  await page.getByRole("row", { name: /Retained Pod live-ship-/ }).waitFor();
});

it("shows a teardown that is blocked, with its log and the way out, until it is abandoned", async () => {
  const hold = gate();
  const drop = shell(
    "drop",
    `echo "no route to the VM"; [ -e ${hold.path}.tried ] && ${hold.wait}; touch ${hold.path}.tried; exit 3`,
  );
  const vm = shell("vm", "true", { teardown: { template: "drop" } });
  const { exit } = ui.run(workflow([inOrder("vm"), vm, drop], {}, { name: "owing" }));
  await ui.first("/runs", (runs) => runs.some(({ name }) => name === "owing"));
  await open("owing");
  await page.getByRole("region", { name: "Why" }).getByText("wakeless abandon owing vm").waitFor();
  await card("Running vm.teardown").click();
  await log().getByText("no route to the VM").waitFor();
  await page.getByText("Cleanup blocked", { exact: true }).waitFor();
  await link("Resources").click();
  await page.getByRole("row", { name: /Blocked Teardown vm .*(ago|now) .*exit code 3/ }).waitFor();

  await runCli(["abandon", "owing"], { home: ui.home });
  await page.getByRole("row", { name: /Abandoned Teardown vm .*exit code 3/ }).waitFor();
  expect((await exit).exitCode).toBe(0);
});

it("leads to a failed step's logs, attempt by attempt, and retries and deletes the run", async () => {
  const mended = gate();
  const script = `echo "try {{retries}} for {{inputs.parameters.region}}"; [ -e ${mended.path} ] || exit 7`;
  const check = shell("check", script, { ...inputs("region"), retryStrategy: { limit: 1 } });
  const main = {
    name: "main",
    steps: [[{ name: "check", template: "check", arguments: parameters({ region: "eu" }) }]],
  };
  await ui.run(workflow([main, check], {}, { name: "broken" })).exit;
  await open("broken");
  const why = page.getByRole("region", { name: "Why" });
  await why.getByText(/exit code 7/).waitFor();
  await why.getByRole("link", { name: "Open check" }).click();
  await log().getByText("try 1 for eu").waitFor();
  expect(await page.getByRole("region", { name: "Verdict" }).innerText()).toContain("Fault: the step's own");

  await link("Attempt 1").click();
  await page.reload();
  await log().getByText("try 0 for eu").waitFor();
  await link("Inputs and outputs").click();
  expect(await page.getByRole("region", { name: "Inputs" }).innerText()).toMatch(/region\s+eu/);

  mended.open();
  await choose("Retry");
  await runIs("Succeeded");
  await page.getByRole("button", { name: "Delete" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await page.getByText("There is no run named broken").waitFor();
});

it("stops a run only once that is confirmed, and its exit handler runs", async () => {
  const templates = [inOrder("work"), shell("work", "exec sleep 600"), shell("tidy", "true")];
  const run = ui.run(workflow(templates, { onExit: "tidy" }, { name: "endless" }));
  await run.waitForOutput("Running endless");
  await open("endless");
  await card("Running work").waitFor();
  const posts: string[] = [];
  page.on("request", (request) => request.method() === "POST" && posts.push(request.url()));
  await page.getByRole("button", { name: "Stop" }).click();
  await page.getByRole("dialog", { name: "Stop endless?" }).press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });

  await choose("Stop");
  await runIs("Failed");
  await card("Succeeded onExit").waitFor();
  expect([(await run.exit).exitCode, posts.length]).toEqual([1, 1]);
});

it("resumes a suspended step with the output that it awaits", async () => {
  const approve = {
    name: "approve",
    suspend: {},
    outputs: { parameters: [{ name: "by", valueFrom: { supplied: {} } }] },
  };
  await ui.run(workflow([inOrder("approve"), approve], {}, { name: "gated" })).waitForOutput("Running gated");
  await open("gated");
  await card("Suspended approve").click();
  await page.getByRole("button", { name: "Resume this step" }).click();
  await page.getByRole("dialog").getByLabel("by").fill("--force $(id) a=b");
  await confirm("Resume");
  await runIs("Succeeded");
  await link("Inputs and outputs").click();
  await page.getByRole("region", { name: "Outputs" }).getByText("--force $(id) a=b").waitFor();
});

const approval = {
  name: "approval",
  suspend: {},
  inputs: { parameters: [{ name: "approve", default: "no", enum: ["yes", "no"] }] },
  outputs: { parameters: [{ name: "approve", valueFrom: { supplied: {} } }] },
};
const asks = (name: string) => ({ name, template: "approval" });
const dialog = () => page.getByRole("dialog");
const askToResume = () => page.getByRole("button", { name: "Resume", exact: true }).click();

it("refuses a question about a gate that was answered meanwhile, and leaves the next gate waiting", async () => {
  const main = { name: "main", steps: [[asks("first")], [asks("second")]] };
  await ui.run(workflow([main, approval], {}, { name: "twice" })).waitForOutput("first waits");
  await open("twice");
  await askToResume();
  await runCli(["resume", "twice"], { home: ui.home });
  await page.getByText("second").and(page.locator("[data-state=Suspended] *")).first().waitFor();

  await dialog().getByRole("button", { name: "Resume" }).click();
  await dialog().getByRole("alert").getByText("first is no longer waiting").waitFor();
  await dialog().press("Escape");
  await card("Suspended second").waitFor();

  await choose("Stop");
  await card("Failed second").click();
  await page.getByRole("region", { name: "Verdict" }).getByText("Stopped by request").waitFor();
  expect(await page.getByRole("region", { name: "Verdict" }).innerText()).not.toContain("Fault");
});

it("gives each of two gates its own answer", async () => {
  const answers = "{{steps.eu.outputs.parameters.approve}} {{steps.us.outputs.parameters.approve}}";
  const tell = { name: "tell", template: "tell", arguments: parameters({ answers }) };
  const main = { name: "main", steps: [[asks("eu"), asks("us")], [tell]] };
  const templates = [main, approval, shell("tell", "echo got {{inputs.parameters.answers}}", inputs("answers"))];
  const run = ui.run(workflow(templates, {}, { name: "both" }));
  await run.waitForOutput("us waits");
  await open("both");
  await askToResume();
  const field = (step: string) => dialog().getByRole("group", { name: step }).getByLabel("approve");
  expect(await field("eu").getByRole("option").allInnerTexts()).toEqual(["yes", "no"]);
  await field("eu").selectOption("yes");
  await confirm("Resume");
  expect((await run.exit).stdout).toContain("got yes no");
});

it("counts a loop under parallelism out of all its items", async () => {
  const main = { name: "main", parallelism: 2, steps: [[{ ...asks("each"), withSequence: { count: 9 } }]] };
  const run = ui.run(workflow([main, approval], {}, { name: "throttled" }));
  await run.waitForOutput("waits");
  await page.goto(ui.address);
  await page
    .getByRole("row", { name: /throttled.*0\/9/ })
    .getByRole("link")
    .click();
  await card("Suspended 2 Not started 7").waitFor();
  await choose("Terminate");
  await run.exit;
});

it("keeps an address to its run when another takes the name", async () => {
  const manifest = (word: string) => workflow([shell("main", `echo ${word}`)], {}, { name: "again" });
  await ui.run(manifest("earlier")).exit;
  await open("again");
  await card("Succeeded again").click();
  await log().getByText("earlier").waitFor();
  const address = page.url();
  await ui.run(manifest("later")).exit;

  await page.goto(ui.address);
  await page.goto(address);
  await log().getByText("earlier").waitFor();
  await page.getByRole("button", { name: "Delete" }).click();
  await dialog().getByRole("button", { name: "Delete" }).click();
  await page.getByText("There is no run named again").waitFor();
  await open("again");
  await card("Succeeded again").click();
  await log().getByText("later").waitFor();
});

it("numbers and filters the whole of a long log, and shows the lines around a match", async () => {
  await ui.run(workflow([shell("main", "seq 25000 | sed 's/^7$/needle/'")], {}, { name: "long" })).exit;
  await open("long");
  await card("Succeeded long").click();
  await log().locator("[data-number='25000']").getByText("25000").waitFor();
  await page.getByLabel("Filter lines").fill("needle");
  await page.getByText("1 matching of 25000 lines").waitFor();
  await expect.poll(() => log().locator(".line").allInnerTexts()).toEqual(["5", "6", "needle", "8", "9"]);
  expect(await log().getByText("needle").getAttribute("data-number")).toBe("7");
});

it("shows markup in a log, a step's name and a value as text, and works by keyboard", async () => {
  const markup = "<img src=x onerror=alert(1)><b id=planted>bold</b>";
  const say = shell("say", "printf '\\033[31m%s\\n' '{{inputs.parameters.text}}'; exit 1", inputs("text"));
  const loop = { name: "say", template: "say", withItems: [markup], arguments: parameters({ text: "{{item}}" }) };
  await ui.run(workflow([{ name: "main", steps: [[loop]] }, say], {}, { name: "markup" })).exit;
  const isText = async () => expect(await page.locator("main img, main b").count()).toBe(0);

  await page.goto(ui.address);
  await link("markup").waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type("marku");
  expect([await page.getByRole("row").count(), page.url()]).toEqual([2, `${ui.origin}/?q=marku`]);
  await page.getByRole("table").press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.getByRole("region", { name: "Why" }).locator("pre").getByText(markup).waitFor();
  await card("<img src=x").waitFor();
  await isText();

  await link("Timeline").press("Enter");
  await page.getByRole("tree").press("End");
  expect(await log().innerText()).toBe(markup);
  await isText();
  await link("Inputs and outputs").press("Enter");
  await page.getByRole("region", { name: "Inputs" }).getByText(markup).waitFor();
  await isText();
  await page.keyboard.press("Escape");
  await page.getByRole("complementary").waitFor({ state: "detached" });
});

it("shows an audit's findings, and filters them", async () => {
  const ended = argoRun("train", "Failed", { finalizers: ["legacy"] });
  const containers = [{ resources: { requests: { cpu: "8", memory: "32Gi" } } }];
  const report = await new FakeCluster(ended, pod("worker", "Running", under(ended), { containers })).audit();
  await page.route("**/api/place", (route) => route.fulfill({ json: { description: "a cluster", context: "prod" } }));
  await page.route("**/api/audit?*", (route) =>
    route.fulfill({ json: viewOfAudit(report, ["-n", "ci", "--context=prod"]) }),
  );
  await page.goto(`${ui.origin}/audit#token=${ui.token}`);

  const rows = page.getByRole("rowgroup").getByRole("row");
  await expect
    .poll(() => rows.allInnerTexts())
    .toEqual([
      expect.stringMatching(/Leak.*live-pod.*worker.*Pod in ci.*Workflow train has ended.*8 CPU, 32 GiB memory.*1h/s),
      expect.stringMatching(/Advice.*unqualified-finalizer.*train/s),
    ]);
  await page.getByRole("searchbox").fill("work");
  await page.getByText("wakeless audit --fix -n ci --context=prod --rule live-pod --match=work").waitFor();
  await page.getByRole("searchbox").fill("");
  await link("Advice").click();
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringContaining("unqualified-finalizer")]);
  expect(await page.getByRole("main").innerText()).not.toContain("--fix -n");
});

it("says what an audit found too young to judge", async () => {
  const ended = argoRun("train", "Failed");
  const report = await new FakeCluster(ended, pod("worker", "Running", under(ended))).audit({ minAgeMs: Infinity });
  await page.route("**/api/place", (route) => route.fulfill({ json: { description: "a cluster", context: "prod" } }));
  await page.route("**/api/audit?*", (route) => route.fulfill({ json: viewOfAudit(report, ["-A"]) }));
  await page.goto(`${ui.origin}/audit#token=${ui.token}`);
  await page.getByRole("region", { name: "Too young to judge" }).getByText("worker").first().waitFor();
  expect(await page.getByRole("main").innerText()).not.toContain("Nothing is left behind");
});

// Last, since it ends the server.
it("asks for the token, and says when its server is gone", async () => {
  await page.goto(`${ui.origin}/#token=stale`);
  await page.getByText("That token is not valid").waitFor();
  await page.getByLabel("Address or token").fill(ui.address);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Runs", exact: true }).waitFor();
  ui.signal("SIGTERM");
  await page.getByRole("alert").getByText("does not answer").waitFor();
});
