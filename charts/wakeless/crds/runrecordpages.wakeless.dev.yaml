# Written by `npm run chart`.
metadata:
  name: runrecordpages.wakeless.dev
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
          description: An earlier part of a run's record. It never changes, and counts only while a RunRecord leads to it.
          required:
            - data
          properties:
            previous:
              type: string
              description: The name of the page before this one. The first page has none.
            data:
              type: string
              description: This page's part of the record's gzip stream, in base64.
  group: wakeless.dev
  scope: Namespaced
  names:
    kind: RunRecordPage
    listKind: RunRecordPageList
    singular: runrecordpage
    plural: runrecordpages
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
