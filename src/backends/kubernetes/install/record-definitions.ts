// The definitions of the kinds that hold a run's record, or what is left of one. A head is written for every step, so they check only types.
import { DEBTS, RECORD_PAGES, RECORDS, type Resource } from "../../../kube/resources.ts";
import { LABEL } from "../../../model/keys.ts";
import { ownDefinition } from "./own-definition.ts";

const WORKFLOW = labelColumn("Workflow", LABEL.workflow, "The run's name");
const AGE = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp", description: "When it was created" };

function labelColumn(name: string, label: string, description: string): object {
  return { name, type: "string", jsonPath: `.metadata.labels.${label.replaceAll(".", "\\.")}`, description };
}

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
    ownDefinition(DEBTS, "Debt", "Cluster", {
      additionalPrinterColumns: [
        labelColumn("From", LABEL.namespace, "The run's namespace"),
        WORKFLOW,
        { name: "Owed", type: "string", jsonPath: ".summary", description: "What the run still owes" },
        AGE,
      ],
      schema: {
        openAPIV3Schema: {
          type: "object",
          description:
            "What a run still owed outside the cluster when its namespace was deleted. " +
            "`wakeless audit` lists it, until it is settled or abandoned.",
          required: ["parts", "data"],
          properties: {
            summary: text("How many things of each kind are owed."),
            parts: { type: "integer", description: "How many objects the debt takes. Their names end in their index." },
            data: text("This part of the run's open entries and what settles them: JSON, in gzip, in base64."),
          },
        },
      },
    }),
  ];
}

function define(resource: Resource, kind: string, schema: object): object {
  const openAPIV3Schema = { type: "object", ...schema };
  return ownDefinition(resource, kind, "Namespaced", {
    additionalPrinterColumns: [WORKFLOW, AGE],
    schema: { openAPIV3Schema },
  });
}
