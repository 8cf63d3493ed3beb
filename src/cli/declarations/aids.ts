// The commands that serve a shell or an editor. They touch no run, and so do no housekeeping.
import { Argument, type Command } from "commander";
import { stdout } from "../terminal/terminal.ts";
import { examples } from "./flags.ts";

export function declareAids(program: Command): void {
  program
    .command("completion")
    .description("print a script that completes commands, flags and local runs")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .addHelpText(
      "after",
      examples(
        "completion bash > ~/.local/share/bash-completion/completions/wakeless",
        'completion zsh > "${fpath[1]}/_wakeless"',
        "completion fish > ~/.config/fish/completions/wakeless.fish",
      ),
    )
    .action(async (shell: "bash" | "zsh" | "fish") =>
      stdout.write((await import("../completion/scripts.ts")).SCRIPTS[shell]),
    );

  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      for (const candidate of await (await import("../completion/candidates.ts")).candidatesFor(program, words))
        stdout.line(candidate);
    });

  program
    .command("schema")
    .description("print a JSON Schema of the manifests, for an editor")
    .addHelpText("after", examples("schema > wakeless.schema.json"))
    .action(async () =>
      stdout.write(`${JSON.stringify((await import("../../model/manifest/json-schema.ts")).manifestJsonSchema())}\n`),
    );
}
