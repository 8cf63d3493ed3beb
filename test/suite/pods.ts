import { expect, it } from "vitest";
import { claim, inputs, nodeNamed, parameters, shell, SHELL_IMAGE, workflow } from "../support/workflows.ts";
import { expectEnding, outputsOf, statesOf } from "./graph.ts";
import type { Place } from "./place.ts";
import { exporting, FAIL, fromFiles } from "./templates.ts";

export function podBehaviour(place: Place) {
  it("runs a container template as the root node", async () => {
    const run = await place.run(workflow([shell("main", "true")]));
    expectEnding(run, "Succeeded");
    expect(statesOf(run)).toEqual({ wf: "Pod Succeeded" });
    expect(nodeNamed(run, run.metadata.name)).toMatchObject({ templateName: "main", outputs: { exitCode: "0" } });
    expect(run.status?.progress).toBe("1/1");
  });

  it("fails with the container's exit code", async () => {
    const run = await place.run(workflow([FAIL]));
    expectEnding(run, "Failed");
    expect(run.status?.message).toMatch(/^main: Error \(exit code 3\)/);
    expect(nodeNamed(run, run.metadata.name).outputs?.exitCode).toBe("3");
  });

  it("gives a script its arguments, then its own path, and takes standard output less one newline as the result", async () => {
    const script = {
      image: SHELL_IMAGE,
      command: ["sh"],
      args: ["-e"],
      source: 'echo noise >&2\ncase $- in *e*) echo "héllo {{inputs.parameters.who}}";; esac\necho\n',
    };
    const step = { name: "greet", template: "greet", arguments: parameters({ who: "wörld" }) };
    const run = await place.run(
      workflow([
        { name: "main", steps: [[step]], ...exporting({ said: "{{steps.greet.outputs.result}}" }) },
        { name: "greet", ...inputs("who"), script },
      ]),
    );
    expectEnding(run, "Succeeded");
    expect(nodeNamed(run, "greet").outputs?.result).toBe("héllo wörld\n");
    expect(outputsOf(run)).toEqual({ said: "héllo wörld\n" });
  });

  it("sets env and workingDir, and expands $(VARIABLES) as Kubernetes does", async () => {
    const container = {
      workingDir: "/usr",
      env: [
        { name: "FIRST", value: "a  b" },
        { name: "SECOND", value: "$(FIRST)|$$(FIRST)|$(UNSET)" },
        { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      ],
      args: ["sh", "$(FIRST)"],
    };
    const run = await place.run(
      workflow([
        {
          name: "main",
          steps: [[{ name: "look", template: "look" }]],
          ...exporting({ seen: "{{steps.look.outputs.result}}" }),
        },
        shell("look", 'pwd; echo "$SECOND"; echo "$1"; echo "$POD"; echo {{pod.name}}', { container }),
      ]),
    );
    expectEnding(run, "Succeeded");
    const podName = nodeNamed(run, "look").id.replace(/-(\d+)$/, "-look-$1");
    expect(outputsOf(run).seen?.split("\n")).toEqual(["/usr", "a  b|$(FIRST)|$(UNSET)", "a  b", podName, podName]);
  });

  it("fails a step whose command does not exist, and names the command", async () => {
    const container = { image: SHELL_IMAGE, command: ["no-such-program"] };
    const run = await place.run(workflow([{ name: "main", container }]));
    expectEnding(run, "Failed");
    expect(run.status?.message).toMatch(/^main: StartError \(exit code 128\).*no-such-program/s);
  });

  it("refuses an invalid spec with the reason", async () => {
    const reason = await place.refusalOf(workflow([{ name: "main", steps: [[{ name: "a", template: "absent" }]] }]));
    expect(reason).toContain("template name 'absent' undefined");
  });
}

export function volumeBehaviour(place: Place) {
  const mounting = (name: string, mount = {}) => ({ volumeMounts: [{ name, mountPath: "/data", ...mount }] });
  const inTurn = (...names: string[]) => ({ name: "main", steps: names.map((name) => [{ name, template: name }]) });

  it("shares an emptyDir within a pod, and not between steps", async () => {
    const prepare = { ...shell("", "echo prepared > /data/file").container, name: "prepare", ...mounting("scratch") };
    const templates = [
      inTurn("first", "second"),
      shell("first", "true", {
        container: mounting("scratch"),
        initContainers: [prepare],
        outputs: { parameters: [{ name: "file", valueFrom: { path: "/data/file" } }] },
      }),
      shell("second", "ls -A /data > listing", { container: mounting("scratch"), ...fromFiles("listing") }),
    ];
    const run = await place.run(workflow(templates, { volumes: [{ name: "scratch", emptyDir: {} }] }));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run, "first")).toEqual({ file: "prepared" });
    expect(outputsOf(run, "second")).toEqual({ listing: "" });
  });

  it("shares a claim between steps, with subPath and readOnly", async () => {
    const templates = [
      inTurn("write", "read"),
      shell("write", "mkdir /data/part && echo kept > /data/part/file", { container: mounting("work") }),
      shell("read", "cp /data/file file; touch /data/new; echo $? > touched", {
        container: mounting("work", { subPath: "part", readOnly: true }),
        ...fromFiles("file", "touched"),
      }),
    ];
    const run = await place.run(workflow(templates, { volumeClaimTemplates: [claim("work")] }));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run, "read")).toEqual({ file: "kept", touched: "1" });
  });

  it("ends as Error when a mount has no volume", async () => {
    const run = await place.run(workflow([shell("main", "true", { container: mounting("absent") })]));
    expectEnding(run, "Error");
    expect(run.status?.message).toContain("volume 'absent' not found in workflow spec");
  });
}
