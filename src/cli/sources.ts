export { checkStandardInputOnce, expandPath, readSource, STANDARD_INPUT } from "../library/input/sources.ts";
