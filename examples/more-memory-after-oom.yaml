# Doubles a step's memory after each out-of-memory kill, and never after a preemption.
#
#   wakeless run examples/more-memory-after-oom.yaml --runtime container
#   wakeless run examples/more-memory-after-oom.yaml --disrupt crunch
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: more-memory-
spec:
  entrypoint: crunch
  templates:
    - name: crunch
      retryStrategy:
        limit: 3
        # Any other failure is final, so `retries` is the number of out-of-memory kills: it leaves disruptions out.
        expression: lastRetry.reason == "OOMKilled" || lastRetry.fault == "System"
      # Not `lastRetry.reason`: a preemption that follows a kill would take the extra memory away again.
      podSpecPatch: |
        containers:
          - name: main
            resources:
              limits:
                memory: "{{=64 * int(2 ** asInt(retries))}}Mi"
      container:
        image: busybox:1.37
        env:
          - name: LIMIT
            valueFrom:
              resourceFieldRef: { resource: limits.memory, divisor: 1Mi }
        command: [sh, -c]
        args:
          - |
            echo "filling 90Mi of ${LIMIT}Mi"
            exec dd if=/dev/zero of=/dev/null bs=90M count=1
