# Written by `npm run chart`.
metadata:
  name: debts.wakeless.dev
  labels:
    app.kubernetes.io/managed-by: wakeless
spec:
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: From
          type: string
          jsonPath: .metadata.labels.wakeless\.dev/namespace
          description: The run's namespace
        - name: Workflow
          type: string
          jsonPath: .metadata.labels.workflows\.argoproj\.io/workflow
          description: The run's name
        - name: Owed
          type: string
          jsonPath: .summary
          description: What the run still owes
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
          description: When it was created
      schema:
        openAPIV3Schema:
          type: object
          description: What a run still owed outside the cluster when its namespace was deleted. `wakeless audit` lists it, until it is settled or abandoned.
          required:
            - parts
            - data
          properties:
            summary:
              type: string
              description: How many things of each kind are owed.
            parts:
              type: integer
              description: How many objects the debt takes. Their names end in their index.
            data:
              type: string
              description: "This part of the run's open entries and what settles them: JSON, in gzip, in base64."
  group: wakeless.dev
  scope: Cluster
  names:
    kind: Debt
    listKind: DebtList
    singular: debt
    plural: debts
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
