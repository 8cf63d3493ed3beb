// One definition of how workflows behave, run against every runtime and the cluster.
import { beforeEach, describe } from "vitest";
import { argoFileBehaviour } from "./argo-files.ts";
import { artifactBehaviour } from "./artifacts.ts";
import { containerSetBehaviour, daemonBehaviour, sidecarBehaviour } from "./company.ts";
import { controlBehaviour } from "./control.ts";
import { dagBehaviour } from "./dags.ts";
import { exitHandlerBehaviour } from "./exit-handlers.ts";
import { heraBehaviour } from "./hera.ts";
import { limitBehaviour } from "./limits.ts";
import { loopBehaviour } from "./loops.ts";
import type { Place } from "./place.ts";
import { podBehaviour, volumeBehaviour } from "./pods.ts";
import { stepsBehaviour } from "./steps.ts";
import { valueBehaviour } from "./values.ts";

export function behaviourSuite(place: Place) {
  beforeEach((context) => place.skipIfUnavailable(context));

  describe.concurrent("steps", () => stepsBehaviour(place));
  describe.concurrent("DAGs", () => dagBehaviour(place));
  describe.concurrent("limits", () => limitBehaviour(place));
  describe.concurrent("exit handlers", () => exitHandlerBehaviour(place));
  describe.concurrent("control", () => controlBehaviour(place));
  describe.concurrent("loops", () => loopBehaviour(place));
  describe.concurrent("values", () => valueBehaviour(place));
  if (place.isolated) describe.concurrent("volumes", () => volumeBehaviour(place));
  describe.concurrent("pods", () => podBehaviour(place));
  describe.concurrent("Argo's files", () => argoFileBehaviour(place));
  describe.concurrent("company", () => {
    sidecarBehaviour(place);
    daemonBehaviour(place);
    containerSetBehaviour(place);
  });
  describe.runIf(place.hasRepository).concurrent("artifacts", () => artifactBehaviour(place));
  describe.runIf(place.hasRepository && place.isolated).concurrent("Hera", () => heraBehaviour(place));
}
