# Written by `npm run chart`.
metadata:
  name: runrecords.wakeless.dev
  labels:
    app.kubernetes.io/managed-by: wakeless
spec:
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Workflow
          type: string
          jsonPath: .metadata.labels.workflows\.argoproj\.io/workflow
          description: The run's name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
          description: When it was created
      schema:
        openAPIV3Schema:
          type: object
          description: The head of a run's record, named by the run's UID. The Workflow's status is a projection of the record. Only the controller writes it, and it goes with its run.
          required:
            - format
          properties:
            format:
              type: integer
              description: The version of the format that the entries are in.
            lastPage:
              type: string
              description: The name of the newest RunRecordPage, if there is one.
            tail:
              type: string
              description: "The entries that follow those of the pages: lines of JSON, in gzip, in base64."
  group: wakeless.dev
  scope: Namespaced
  names:
    kind: RunRecord
    listKind: RunRecordList
    singular: runrecord
    plural: runrecords
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
