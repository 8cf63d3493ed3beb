# Written by `npm run chart`.
metadata:
  name: workflowtemplates.argoproj.io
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
                nodeSelector:
                  x-kubernetes-preserve-unknown-fields: true
                affinity:
                  x-kubernetes-preserve-unknown-fields: true
                tolerations:
                  x-kubernetes-preserve-unknown-fields: true
                schedulerName:
                  x-kubernetes-preserve-unknown-fields: true
                serviceAccountName:
                  x-kubernetes-preserve-unknown-fields: true
                automountServiceAccountToken:
                  x-kubernetes-preserve-unknown-fields: true
                hostAliases:
                  x-kubernetes-preserve-unknown-fields: true
                securityContext:
                  x-kubernetes-preserve-unknown-fields: true
                resourceClaims:
                  x-kubernetes-preserve-unknown-fields: true
                volumes:
                  x-kubernetes-preserve-unknown-fields: true
                podFailurePolicy:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    rules:
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          action:
                            x-kubernetes-preserve-unknown-fields: true
                            description: Count or FailIndex or FailJob or Ignore
                          onExitCodes:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              containerName:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              operator:
                                x-kubernetes-preserve-unknown-fields: true
                                description: In or NotIn
                              values:
                                x-kubernetes-preserve-unknown-fields: true
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: integer
                          onPodConditions:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                type:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                status:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: False or True or Unknown
                disruptionLimit:
                  x-kubernetes-preserve-unknown-fields: true
                  description: integer
                startGracePeriod:
                  x-kubernetes-preserve-unknown-fields: true
                  description: integer or string
                minSuccesses:
                  x-kubernetes-preserve-unknown-fields: true
                  description: integer
                minSuccessRatio:
                  x-kubernetes-preserve-unknown-fields: true
                  description: number
                podResources:
                  x-kubernetes-preserve-unknown-fields: true
                podSpecPatch:
                  x-kubernetes-preserve-unknown-fields: true
                  description: string
                parallelism:
                  x-kubernetes-preserve-unknown-fields: true
                  description: integer
                retryStrategy:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    limit:
                      x-kubernetes-preserve-unknown-fields: true
                      description: integer or string
                    retryPolicy:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Always or OnFailure or OnError or OnTransientError
                    backoff:
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        duration:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        factor:
                          x-kubernetes-preserve-unknown-fields: true
                          description: integer or string
                        maxDuration:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        cap:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                    affinity:
                      x-kubernetes-preserve-unknown-fields: true
                    expression:
                      x-kubernetes-preserve-unknown-fields: true
                      description: string
                synchronization:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    mutexes:
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          namespace:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          database:
                            x-kubernetes-preserve-unknown-fields: true
                            description: boolean
                    semaphores:
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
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
                          namespace:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          database:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              key:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                    mutex:
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        namespace:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        database:
                          x-kubernetes-preserve-unknown-fields: true
                          description: boolean
                    semaphore:
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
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
                        namespace:
                          x-kubernetes-preserve-unknown-fields: true
                          description: string
                        database:
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            key:
                              x-kubernetes-preserve-unknown-fields: true
                              description: string
                metrics:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    prometheus:
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          help:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          when:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          labels:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                key:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                value:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                          gauge:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              realtime:
                                x-kubernetes-preserve-unknown-fields: true
                                description: boolean
                              operation:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                          counter:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                          histogram:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              buckets:
                                x-kubernetes-preserve-unknown-fields: true
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: number or string
                executor:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    serviceAccountName:
                      x-kubernetes-preserve-unknown-fields: true
                imagePullSecrets:
                  x-kubernetes-preserve-unknown-fields: true
                hostNetwork:
                  x-kubernetes-preserve-unknown-fields: true
                dnsPolicy:
                  x-kubernetes-preserve-unknown-fields: true
                dnsConfig:
                  x-kubernetes-preserve-unknown-fields: true
                entrypoint:
                  x-kubernetes-preserve-unknown-fields: true
                  description: string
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
                templates:
                  x-kubernetes-preserve-unknown-fields: true
                  items:
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      container:
                        x-kubernetes-preserve-unknown-fields: true
                      script:
                        x-kubernetes-preserve-unknown-fields: true
                      containerSet:
                        x-kubernetes-preserve-unknown-fields: true
                      resource:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          action:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          mergeStrategy:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          manifest:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          manifestFrom:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              artifact:
                                x-kubernetes-preserve-unknown-fields: true
                          setOwnerReference:
                            x-kubernetes-preserve-unknown-fields: true
                            description: boolean
                          successCondition:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          failureCondition:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          flags:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              description: string
                      data:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          source:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              artifactPaths:
                                x-kubernetes-preserve-unknown-fields: true
                          transformation:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                expression:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                      suspend:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          duration:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                      http:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          url:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          method:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          headers:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                value:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                valueFrom:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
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
                          body:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          bodyFrom:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              bytes:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                          timeoutSeconds:
                            x-kubernetes-preserve-unknown-fields: true
                            description: integer
                          insecureSkipVerify:
                            x-kubernetes-preserve-unknown-fields: true
                            description: boolean
                          successCondition:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                      plugin:
                        x-kubernetes-preserve-unknown-fields: true
                      nodeSelector:
                        x-kubernetes-preserve-unknown-fields: true
                      affinity:
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        x-kubernetes-preserve-unknown-fields: true
                      schedulerName:
                        x-kubernetes-preserve-unknown-fields: true
                      serviceAccountName:
                        x-kubernetes-preserve-unknown-fields: true
                      automountServiceAccountToken:
                        x-kubernetes-preserve-unknown-fields: true
                      hostAliases:
                        x-kubernetes-preserve-unknown-fields: true
                      securityContext:
                        x-kubernetes-preserve-unknown-fields: true
                      resourceClaims:
                        x-kubernetes-preserve-unknown-fields: true
                      volumes:
                        x-kubernetes-preserve-unknown-fields: true
                      podFailurePolicy:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          rules:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                action:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: Count or FailIndex or FailJob or Ignore
                                onExitCodes:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    containerName:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                    operator:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: In or NotIn
                                    values:
                                      x-kubernetes-preserve-unknown-fields: true
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: integer
                                onPodConditions:
                                  x-kubernetes-preserve-unknown-fields: true
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      type:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: string
                                      status:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: False or True or Unknown
                      disruptionLimit:
                        x-kubernetes-preserve-unknown-fields: true
                        description: integer
                      startGracePeriod:
                        x-kubernetes-preserve-unknown-fields: true
                        description: integer or string
                      minSuccesses:
                        x-kubernetes-preserve-unknown-fields: true
                        description: integer
                      minSuccessRatio:
                        x-kubernetes-preserve-unknown-fields: true
                        description: number
                      podResources:
                        x-kubernetes-preserve-unknown-fields: true
                      podSpecPatch:
                        x-kubernetes-preserve-unknown-fields: true
                        description: string
                      parallelism:
                        x-kubernetes-preserve-unknown-fields: true
                        description: integer
                      retryStrategy:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          limit:
                            x-kubernetes-preserve-unknown-fields: true
                            description: integer or string
                          retryPolicy:
                            x-kubernetes-preserve-unknown-fields: true
                            description: Always or OnFailure or OnError or OnTransientError
                          backoff:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              duration:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              factor:
                                x-kubernetes-preserve-unknown-fields: true
                                description: integer or string
                              maxDuration:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              cap:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                          affinity:
                            x-kubernetes-preserve-unknown-fields: true
                          expression:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                      synchronization:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          mutexes:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                namespace:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                database:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: boolean
                          semaphores:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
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
                                namespace:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                database:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    key:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                          mutex:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              namespace:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              database:
                                x-kubernetes-preserve-unknown-fields: true
                                description: boolean
                          semaphore:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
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
                              namespace:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              database:
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  key:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                      metrics:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          prometheus:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                help:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                when:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                labels:
                                  x-kubernetes-preserve-unknown-fields: true
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      key:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: string
                                      value:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: string
                                gauge:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    value:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                    realtime:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: boolean
                                    operation:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                counter:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    value:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                histogram:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    value:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                    buckets:
                                      x-kubernetes-preserve-unknown-fields: true
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: number or string
                      executor:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          serviceAccountName:
                            x-kubernetes-preserve-unknown-fields: true
                      name:
                        x-kubernetes-preserve-unknown-fields: true
                        description: string
                      inputs:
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
                      outputs:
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
                          result:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          exitCode:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                      metadata:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          labels:
                            x-kubernetes-preserve-unknown-fields: true
                          annotations:
                            x-kubernetes-preserve-unknown-fields: true
                      annotations:
                        x-kubernetes-preserve-unknown-fields: true
                      initContainers:
                        x-kubernetes-preserve-unknown-fields: true
                      sidecars:
                        x-kubernetes-preserve-unknown-fields: true
                      daemon:
                        x-kubernetes-preserve-unknown-fields: true
                        description: boolean
                      priorityClassName:
                        x-kubernetes-preserve-unknown-fields: true
                        description: string
                      priority:
                        x-kubernetes-preserve-unknown-fields: true
                        description: integer
                      activeDeadlineSeconds:
                        x-kubernetes-preserve-unknown-fields: true
                        description: integer or string
                      timeout:
                        x-kubernetes-preserve-unknown-fields: true
                        description: string
                      pendingTimeout:
                        x-kubernetes-preserve-unknown-fields: true
                        description: string
                      teardown:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          template:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          templateRef:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              template:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              clusterScope:
                                x-kubernetes-preserve-unknown-fields: true
                                description: boolean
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
                          strategy:
                            x-kubernetes-preserve-unknown-fields: true
                            description: OnWorkflowCompletion or OnWorkflowSuccess or OnWorkflowFailure or OnWorkflowDeletion
                      failFast:
                        x-kubernetes-preserve-unknown-fields: true
                        description: boolean
                      progress:
                        x-kubernetes-preserve-unknown-fields: true
                        description: string
                      archiveLocation:
                        x-kubernetes-preserve-unknown-fields: true
                      memoize:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          key:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          maxAge:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          cache:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              configMap:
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
                      steps:
                        x-kubernetes-preserve-unknown-fields: true
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              template:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              templateRef:
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  name:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  template:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                                  clusterScope:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: boolean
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
                              withItems:
                                x-kubernetes-preserve-unknown-fields: true
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: any value
                              withParam:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              withSequence:
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  count:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: integer or string
                                  start:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: integer or string
                                  end:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: integer or string
                                  format:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                              when:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              continueOn:
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  error:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: boolean
                                  failed:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: boolean
                              onExit:
                                x-kubernetes-preserve-unknown-fields: true
                                description: string
                              hooks:
                                x-kubernetes-preserve-unknown-fields: true
                              inline:
                                x-kubernetes-preserve-unknown-fields: true
                      dag:
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          tasks:
                            x-kubernetes-preserve-unknown-fields: true
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                template:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                templateRef:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    name:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                    template:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                    clusterScope:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: boolean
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
                                withItems:
                                  x-kubernetes-preserve-unknown-fields: true
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: any value
                                withParam:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                withSequence:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    count:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: integer or string
                                    start:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: integer or string
                                    end:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: integer or string
                                    format:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: string
                                when:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                continueOn:
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    error:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: boolean
                                    failed:
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: boolean
                                onExit:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                hooks:
                                  x-kubernetes-preserve-unknown-fields: true
                                inline:
                                  x-kubernetes-preserve-unknown-fields: true
                                depends:
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: string
                                dependencies:
                                  x-kubernetes-preserve-unknown-fields: true
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: string
                          target:
                            x-kubernetes-preserve-unknown-fields: true
                            description: string
                          failFast:
                            x-kubernetes-preserve-unknown-fields: true
                            description: boolean
                onExit:
                  x-kubernetes-preserve-unknown-fields: true
                  description: string
                hooks:
                  x-kubernetes-preserve-unknown-fields: true
                shutdown:
                  x-kubernetes-preserve-unknown-fields: true
                  description: Stop or Terminate
                suspend:
                  x-kubernetes-preserve-unknown-fields: true
                  description: boolean
                priority:
                  x-kubernetes-preserve-unknown-fields: true
                  description: integer
                activeDeadlineSeconds:
                  x-kubernetes-preserve-unknown-fields: true
                  description: integer
                podMetadata:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    labels:
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      x-kubernetes-preserve-unknown-fields: true
                podPriorityClassName:
                  x-kubernetes-preserve-unknown-fields: true
                  description: string
                podPriority:
                  x-kubernetes-preserve-unknown-fields: true
                  description: integer
                podDisruptionBudget:
                  x-kubernetes-preserve-unknown-fields: true
                podGC:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    strategy:
                      x-kubernetes-preserve-unknown-fields: true
                      description: OnPodCompletion or OnPodSuccess or OnWorkflowCompletion or OnWorkflowSuccess
                    labelSelector:
                      x-kubernetes-preserve-unknown-fields: true
                    deleteDelayDuration:
                      x-kubernetes-preserve-unknown-fields: true
                      description: string
                volumeClaimTemplates:
                  x-kubernetes-preserve-unknown-fields: true
                volumeClaimGC:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    strategy:
                      x-kubernetes-preserve-unknown-fields: true
                      description: OnWorkflowCompletion or OnWorkflowSuccess
                ttlStrategy:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    secondsAfterCompletion:
                      x-kubernetes-preserve-unknown-fields: true
                      description: integer
                    secondsAfterSuccess:
                      x-kubernetes-preserve-unknown-fields: true
                      description: integer
                    secondsAfterFailure:
                      x-kubernetes-preserve-unknown-fields: true
                      description: integer
                workflowTemplateRef:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      x-kubernetes-preserve-unknown-fields: true
                      description: string
                    clusterScope:
                      x-kubernetes-preserve-unknown-fields: true
                      description: boolean
                templateDefaults:
                  x-kubernetes-preserve-unknown-fields: true
                workflowMetadata:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    labels:
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      x-kubernetes-preserve-unknown-fields: true
                    labelsFrom:
                      x-kubernetes-preserve-unknown-fields: true
                archiveLogs:
                  x-kubernetes-preserve-unknown-fields: true
                  description: boolean
                artifactRepositoryRef:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    configMap:
                      x-kubernetes-preserve-unknown-fields: true
                      description: string
                    key:
                      x-kubernetes-preserve-unknown-fields: true
                      description: string
                artifactGC:
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    strategy:
                      x-kubernetes-preserve-unknown-fields: true
                      description: OnWorkflowCompletion or OnWorkflowDeletion or Never
                    podMetadata:
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        labels:
                          x-kubernetes-preserve-unknown-fields: true
                        annotations:
                          x-kubernetes-preserve-unknown-fields: true
                    serviceAccountName:
                      x-kubernetes-preserve-unknown-fields: true
                    forceFinalizerRemoval:
                      x-kubernetes-preserve-unknown-fields: true
                      description: boolean
                    podSpecPatch:
                      x-kubernetes-preserve-unknown-fields: true
                      description: string
                executorPlugins:
                  x-kubernetes-preserve-unknown-fields: true
                  items:
                    x-kubernetes-preserve-unknown-fields: true
              type: object
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-map-type: atomic
  group: argoproj.io
  scope: Namespaced
  names:
    kind: WorkflowTemplate
    listKind: WorkflowTemplateList
    singular: workflowtemplate
    plural: workflowtemplates
    shortNames:
      - wftmpl
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
