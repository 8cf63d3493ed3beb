import { DirectApi } from "../../../tools/testcluster/direct-api.ts";
import { testKubeconfig } from "./environment.ts";

export const api = new DirectApi(testKubeconfig());
