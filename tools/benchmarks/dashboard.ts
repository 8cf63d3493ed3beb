// Runs workflows of 5,000 steps, and times the dashboard on them in Chromium. Argument: a home to keep the runs in, so
// that the next time they need not run again.
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Page } from "playwright-core";
import { z } from "zod";
import { outputOf, startProcess } from "../testcluster/process.ts";
import { launchChromium } from "./chromium.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const STEPS = 5000;
const LAYER_WIDTH = 50;
const ROUNDS = 5;
const OPEN_LIMIT_MS = 2000;
const REACTION_LIMIT_MS = 200;

function tasksAfter(earlier: (index: number) => number[]): object[] {
  return Array.from({ length: STEPS }, (_, index) => ({
    name: `t${index}`,
    template: "work",
    dependencies: earlier(index).flatMap((each) => (each < 0 ? [] : `t${each}`)),
  }));
}

const SHAPES = {
  loop: [{ name: "t", template: "work", withSequence: { count: STEPS } }],
  layers: tasksAfter((index) =>
    [0, 1].map((shift) => index - (index % LAYER_WIDTH) - LAYER_WIDTH + ((index + shift) % LAYER_WIDTH)),
  ),
};

/** Resolves to the time from the start of the navigation until a frame with cards has been drawn. */
const OPEN = `(async () => {
  const deadline = performance.now() + 30000;
  while (!document.querySelector(".card") && performance.now() < deadline) await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now();
})()`;

/** Resolves to the longest time between two frames, while it scrolls through the view in 60 of them. */
const SCROLL = `(async () => {
  const view = document.querySelector(".scroller");
  let longest = 0;
  for (let frame = 1, last = performance.now(); frame <= 60; frame++) {
    view.scrollTo((view.scrollWidth * frame) / 60, (view.scrollHeight * frame) / 60);
    await new Promise(requestAnimationFrame);
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  }
  return longest;
})()`;

/** From a click on the element until the frame after it has been drawn. */
async function timeClick(page: Page, selector: string): Promise<number> {
  const script = `(async () => {
    const start = performance.now();
    document.querySelector(${JSON.stringify(selector)}).click();
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
  })()`;
  return z.number().parse(await page.evaluate(script));
}

async function measure(page: Page, address: string): Promise<Record<string, number>> {
  await page.goto(address, { waitUntil: "commit" });
  const times: Record<string, number> = { open: z.number().parse(await page.evaluate(OPEN)) };
  if ((await page.locator(".card button").count()) > 0) times["unfold"] = await timeClick(page, ".card button");
  times["scroll graph"] = z.number().parse(await page.evaluate(SCROLL));
  times["choose"] = await timeClick(page, ".card:last-child a");
  await page.getByRole("log").waitFor();
  times["timeline"] = await timeClick(page, 'a[href*="/timeline"]');
  times["scroll timeline"] = z.number().parse(await page.evaluate(SCROLL));
  return times;
}

async function ensureRun(name: string, tasks: object[], home: string, env: NodeJS.ProcessEnv): Promise<void> {
  const file = join(home, `${name}.json`);
  if (existsSync(`${file}.done`)) return;
  console.log(`Running ${STEPS} steps as ${name}`);
  const templates = [
    { name: "main", dag: { tasks } },
    { name: "work", container: { image: "busybox", command: ["echo", "done"] } },
  ];
  const spec = { entrypoint: "main", templates };
  await writeFile(
    file,
    JSON.stringify({ apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name }, spec }),
  );
  await outputOf(process.execPath, [WAKELESS, "run", file, "--runtime", "host"], { env });
  await writeFile(`${file}.done`, "");
}

const kept = process.argv[2];
const home = kept === undefined ? await mkdtemp(join(tmpdir(), "wakeless-dashboard-")) : resolve(kept);
const env = { ...process.env, WAKELESS_HOME: home, WAKELESS_CONTEXT: undefined };
await mkdir(home, { recursive: true });
const browser = await launchChromium();
try {
  for (const [name, tasks] of Object.entries(SHAPES)) {
    await ensureRun(name, tasks, home, env);
    const rounds: Record<string, number>[] = [];
    // Each round has a new server and a new browser profile, so nothing is cached.
    while (rounds.length < ROUNDS) {
      const ui = startProcess(process.execPath, [WAKELESS, "ui", "--port", "0"], { env });
      const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
      try {
        await ui.waitForOutput(/#token=.*\n/);
        rounds.push(await measure(page, ui.stdout().trim().replace("/#", `/runs/default/${name}#`)));
      } finally {
        ui.signal("SIGTERM");
        await page.close();
      }
    }
    for (const what of Object.keys(rounds[0] ?? {})) {
      const median = rounds.map((times) => times[what] ?? NaN).sort((a, b) => a - b)[ROUNDS >> 1] ?? NaN;
      const limit = what === "open" ? OPEN_LIMIT_MS : REACTION_LIMIT_MS;
      console.log(
        `${`${name}: ${what}`.padEnd(26)}${median.toFixed(0).padStart(5)} ms${median <= limit ? "" : `, not within ${limit} ms`}`,
      );
      if (!(median <= limit)) process.exitCode = 1;
    }
  }
} finally {
  await browser.close();
  if (kept === undefined) await rm(home, { recursive: true, force: true });
}
