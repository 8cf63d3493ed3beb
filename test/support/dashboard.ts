import { type CliOptions, startCli, temporaryFile } from "./cli.ts";

/** Starts `wakeless ui` on a free port. */
export async function startUi(options: CliOptions = {}, flags: string[] = []) {
  const ui = startCli(["ui", "--port", "0", ...flags], options);
  await ui.waitForOutput(/#token=.*\n/);
  const address = ui.stdout().trim();
  const { origin, hash } = new URL(address);
  const token = hash.replace("#token=", "");
  const request = (path: string, init: RequestInit = {}) =>
    fetch(`${origin}/api${path}`, { headers: { Authorization: `Bearer ${token}` }, ...init });

  /** The first value of a stream that passes. */
  async function first(path: string, passes = (_value): unknown => true) {
    let text = "";
    for await (const chunk of (await request(path)).body!.pipeThrough(new TextDecoderStream())) {
      const lines = (text + chunk).split("\n");
      text = lines.pop()!;
      const frame = lines.map((line) => JSON.parse(line)).find((each) => "value" in each && passes(each.value));
      if (frame) return frame.value;
    }
    throw new Error(`${path} ended without such a value`);
  }

  return {
    ...ui,
    address,
    origin,
    token,
    request,
    first,
    act: (path: string, body: object) => request(`${path}/actions`, { method: "POST", body: JSON.stringify(body) }),
    /** Starts a local run that this dashboard shows. */
    run: (workflow: object) => startCli(["run", temporaryFile(workflow), "--runtime", "host"], { home: ui.home }),
  };
}

export type Ui = Awaited<ReturnType<typeof startUi>>;
