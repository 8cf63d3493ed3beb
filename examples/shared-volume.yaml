# Steps that share files through a volume, which is removed when the run ends. The host runtime cannot mount one.
#
#   wakeless run examples/shared-volume.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: shared-volume-
spec:
  entrypoint: main
  volumeClaimTemplates:
    - metadata: { name: work }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 10Mi } }
  volumeClaimGC:
    strategy: OnWorkflowCompletion # by default, a failed run keeps its volumes

  templates:
    - name: main
      steps:
        - - name: write
            template: write
            withItems: [north, south]
            arguments:
              parameters: [{ name: region, value: "{{item}}" }]
        - - name: merge
            template: merge
      outputs:
        parameters:
          - name: lines
            valueFrom: { parameter: "{{steps.merge.outputs.parameters.lines}}" }

    - name: write
      inputs:
        parameters: [{ name: region }]
      script:
        image: busybox:1.37
        command: [sh]
        volumeMounts: [{ name: work, mountPath: /work }]
        source: |
          echo "report from the {{inputs.parameters.region}}" > /work/{{inputs.parameters.region}}.txt

    - name: merge
      script:
        image: busybox:1.37
        command: [sh]
        volumeMounts: [{ name: work, mountPath: /work }]
        source: |
          cat /work/*.txt
          cat /work/*.txt | wc -l > /tmp/lines
      outputs:
        parameters:
          - name: lines
            valueFrom: { path: /tmp/lines }
