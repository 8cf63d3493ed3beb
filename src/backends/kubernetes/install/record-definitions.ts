// The definitions of the two kinds that hold a run's record. A head is written for every step, so they check only types.
import { RECORD_PAGES, RECORDS, type Resource } from "../../../kube/resources.ts";
import { LABEL } from "../../../model/keys.ts";
import { namespacedDefinition } from "./namespaced-definition.ts";

const COLUMNS = [
  {
    name: "Workflow",
    type: "string",
    jsonPath: `.metadata.labels.${LABEL.workflow.replaceAll(".", "\\.")}`,
    description: "The run's name",
  },
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp", description: "When it was created" },
];

/** Base64 has no `format: byte` here, for which the API server would scan every value. */
function text(description: string): object {
  return { type: "string", description };
}

export function recordDefinitions(): object[] {
  return [
    define(RECORDS, "RunRecord", {
      description:
        "The head of a run's record, named by the run's UID. The Workflow's status is a projection of the record. " +
        "Only the controller writes it, and it goes with its run.",
      required: ["format"],
      properties: {
        format: { type: "integer", description: "The version of the format that the entries are in." },
        lastPage: text("The name of the newest RunRecordPage, if there is one."),
        tail: text("The entries that follow those of the pages: lines of JSON, in gzip, in base64."),
      },
    }),
    define(RECORD_PAGES, "RunRecordPage", {
      description:
        "An earlier part of a run's record. It never changes, and counts only while a RunRecord leads to it.",
      required: ["data"],
      properties: {
        previous: text("The name of the page before this one. The first page has none."),
        data: text("This page's part of the record's gzip stream, in base64."),
      },
    }),
  ];
}

function define(resource: Resource, kind: string, schema: object): object {
  const openAPIV3Schema = { type: "object", ...schema };
  return namespacedDefinition(resource, kind, { additionalPrinterColumns: COLUMNS, schema: { openAPIV3Schema } });
}
