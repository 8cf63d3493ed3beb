# Counts the words of a poem: one step for each line, then one to add them up.
#
#   wakeless run examples/word-count.yaml
#   wakeless run examples/word-count.yaml -p text="any text you like"
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: word-count-
spec:
  entrypoint: main
  onExit: sign-off # runs however the workflow ends
  arguments:
    parameters:
      - name: text
        value: |
          the boat goes out at first light
          the water closes behind it
          and the lake keeps no trace

  templates:
    - name: main
      steps:
        - - name: split
            template: split
        - - name: count # fans out over the list that split printed
            template: count
            withParam: "{{steps.split.outputs.result}}"
            arguments:
              parameters: [{ name: line, value: "{{item}}" }]
        - - name: total # gets every count, as one list
            template: total
            arguments:
              parameters: [{ name: counts, value: "{{steps.count.outputs.result}}" }]

    - name: split
      script:
        image: node:22-alpine
        command: [node]
        # Text goes in through the environment, so that it is never read as code.
        env: [{ name: TEXT, value: "{{workflow.parameters.text}}" }]
        source: |
          console.log(JSON.stringify(process.env.TEXT.trim().split("\n")));

    - name: count
      inputs:
        parameters: [{ name: line }]
      script:
        image: node:22-alpine
        command: [node]
        env: [{ name: LINE, value: "{{inputs.parameters.line}}" }]
        source: |
          console.log(JSON.stringify(process.env.LINE.match(/\S+/g)?.length ?? 0));

    - name: total
      inputs:
        parameters: [{ name: counts }]
      script:
        image: node:22-alpine
        command: [node]
        env: [{ name: COUNTS, value: "{{inputs.parameters.counts}}" }]
        source: |
          const counts = JSON.parse(process.env.COUNTS);
          console.log(`${counts.join(" + ")} = ${counts.reduce((sum, count) => sum + count)} words`);

    - name: sign-off
      script:
        image: node:22-alpine
        command: [node]
        source: |
          console.log("{{workflow.name}} has {{=lower(workflow.status)}}");
