# A DAG that branches on a failure: the tests run side by side, and the release goes out only if both pass.
#
#   wakeless run examples/release-dag.yaml
#   wakeless run examples/release-dag.yaml -p break=integration
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: release-
spec:
  entrypoint: main
  arguments:
    parameters:
      - name: break # the task that should fail
        value: nothing
        enum: [nothing, build, unit, integration]

  templates:
    - name: main
      dag:
        tasks:
          - { name: build, template: work }
          - { name: unit, template: work, depends: build }
          - { name: integration, template: work, depends: build }
          - { name: publish, template: work, depends: unit && integration }
          - { name: alert, template: work, depends: unit.Failed || integration.Failed }

    - name: work
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          if [ "{{tasks.name}}" = "{{workflow.parameters.break}}" ]; then
            echo "{{tasks.name}} is broken" >&2
            exit 1
          fi
          echo "{{tasks.name}} done"
