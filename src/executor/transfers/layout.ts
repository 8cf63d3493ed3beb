// What the containers that fetch and save artifacts see. The pod's author and the agent both go by it.

/** Holds the pod's annotation as `REQUEST_FILE`, and under `SECRETS` the keys that its locations name. */
export const REQUEST_FOLDER = "/wakeless/request";
export const REQUEST_FILE = "transfers.json";
export const SECRETS = "secrets";
/** Holds the inputs that lie in none of the step's volumes. */
export const INPUT_FOLDER = "/wakeless/inputs";
/** The step's volumes are beneath this, at their own paths. */
export const MIRROR_FOLDER = "/wakeless/step";
/** The saver's report: a JSON list with a `TransferResult` for each output, and then for each log. */
export const RESULTS_FRAME = "transfers";
