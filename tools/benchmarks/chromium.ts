import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** The one that WAKELESS_TEST_BROWSER names, or the first on PATH. Playwright itself turns its background traffic off. */
export function launchChromium(): Promise<Browser> {
  const folders = (process.env["PATH"] ?? "").split(delimiter);
  const candidates = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const executablePath = process.env["WAKELESS_TEST_BROWSER"] ?? candidates.find((path) => existsSync(path));
  if (executablePath === undefined) {
    throw new Error("No chromium is on PATH. Install it, or name a browser in WAKELESS_TEST_BROWSER.");
  }
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
  });
}
