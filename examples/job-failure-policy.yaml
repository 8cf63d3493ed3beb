# A Kubernetes Job, unchanged, whose failure policy can be tried with no cluster. It imports four shards.
#
#   wakeless run examples/job-failure-policy.yaml
#
# Shard 1 finds the database busy once, which is ignored, so it runs again after the Job's 10 s back-off. Shard 2 is
# corrupt, so its index fails with no retry. The others go on, and the Job ends with the reason FailedIndexes.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: import-
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  backoffLimitPerIndex: 1
  maxFailedIndexes: 1
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction is not the shard's fault
        onPodConditions: [{ type: DisruptionTarget }]
      - action: Ignore # busy
        onExitCodes: { containerName: importer, operator: In, values: [75] }
      - action: FailIndex # bad data
        onExitCodes: { containerName: importer, operator: In, values: [65] }
      - action: FailJob # bad configuration, which every shard would meet
        onExitCodes: { containerName: importer, operator: In, values: [78] }
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: importer
          image: busybox:1.37
          env:
            - name: IGNORED_FAILURES
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-index-ignored-failure-count']
          command: [sh, -c]
          args:
            - |
              case "$JOB_COMPLETION_INDEX,$IGNORED_FAILURES" in
                1,) echo "the database is busy"; exit 75 ;;
                2,*) echo "shard 2 is corrupt"; exit 65 ;;
                *) echo "imported shard $JOB_COMPLETION_INDEX" ;;
              esac
