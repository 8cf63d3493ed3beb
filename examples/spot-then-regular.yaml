# Runs a step on spot nodes, and moves it to regular ones once it has been disrupted twice.
#
#   wakeless run examples/spot-then-regular.yaml --disrupt train:2
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: spot-
spec:
  entrypoint: train
  templates:
    - name: train
      # This also says that the step is safe to repeat. Disruptions do not count against the limit.
      retryStrategy:
        limit: 1
      # The step's own failures leave `disruptions` alone, so they keep it on spot nodes.
      # Use the label, and the taint, that your own spot nodes have.
      podSpecPatch: |
        nodeSelector:
          karpenter.sh/capacity-type: {{=asInt(disruptions) < 2 ? "spot" : "on-demand"}}
      tolerations:
        - { key: spot, operator: Exists, effect: NoSchedule }
      container:
        image: busybox:1.37
        command: [sh, -c]
        args: ['echo "training, after {{disruptions}} disruptions"']
