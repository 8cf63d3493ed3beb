# Asks through the plugin in mailbox.mjs, and prints the answer. run.mjs and serve.mjs register that plugin.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: mailbox-
spec:
  entrypoint: main
  arguments:
    parameters:
      - { name: release, value: "1.4" }
  templates:
    - name: main
      steps:
        - - name: ask
            template: ask
        - - name: announce
            template: announce
            arguments:
              parameters:
                - { name: answer, value: "{{steps.ask.outputs.result}}" }
    - name: ask
      plugin:
        mailbox:
          question: "What shall release {{workflow.parameters.release}} be called?"
    - name: announce
      inputs:
        parameters:
          - name: answer
      container:
        image: busybox:1.37
        command: [echo, "It is called {{inputs.parameters.answer}}"]
