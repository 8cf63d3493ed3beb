# Written by `npm run chart`.
metadata:
  name: workfloweventbindings.argoproj.io
  labels:
    app.kubernetes.io/managed-by: wakeless
spec:
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              x-kubernetes-preserve-unknown-fields: true
              properties:
                event:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    selector:
                      x-kubernetes-preserve-unknown-fields: true
                      description: string
                submit:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    workflowTemplateRef:
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        clusterScope:
                          x-kubernetes-preserve-unknown-fields: true
                          description: boolean
                    metadata:
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        generateName:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        namespace:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        labels:
                          x-kubernetes-preserve-unknown-fields: true
                        annotations:
                          x-kubernetes-preserve-unknown-fields: true
                        finalizers:
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                        ownerReferences:
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              apiVersion:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              kind:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              uid:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              controller:
                                x-kubernetes-preserve-unknown-fields: true
                                description: boolean
                              blockOwnerDeletion:
                                x-kubernetes-preserve-unknown-fields: true
                                description: boolean
                        uid:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        resourceVersion:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        generation:
                          x-kubernetes-preserve-unknown-fields: true
                          description: integer
                        selfLink:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        creationTimestamp:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        deletionTimestamp:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        deletionGracePeriodSeconds:
                          x-kubernetes-preserve-unknown-fields: true
                          description: integer
                        managedFields:
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                    arguments:
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        parameters:
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string or number or boolean
                              default:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string or number or boolean
                              enum:
                                x-kubernetes-preserve-unknown-fields: true
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string or number or boolean
                              description:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string or number or boolean
                              globalName:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              valueFrom:
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  path:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  parameter:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  expression:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  default:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string or number or boolean
                                  jsonPath:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  jqFilter:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  event:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  supplied:
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties: {}
                                  configMapKeyRef:
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: string
                                      key:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: string
                                      optional:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: boolean
                        artifacts:
                          x-kubernetes-preserve-unknown-fields: true
              type: object
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-map-type: atomic
  group: argoproj.io
  scope: Namespaced
  names:
    kind: WorkflowEventBinding
    listKind: WorkflowEventBindingList
    singular: workfloweventbinding
    plural: workfloweventbindings
    shortNames:
      - wfeb
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
