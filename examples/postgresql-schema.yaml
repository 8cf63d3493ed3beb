# A run that works in a PostgreSQL schema of its own, which is dropped however the run ends. The Secret `database` holds
# PGHOST, PGUSER, PGPASSWORD and the like. docs/teardown-how-to.md deletes the run halfway.
#
#   wakeless run examples/postgresql-schema.yaml database.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: postgresql-schema-
spec:
  entrypoint: main
  arguments:
    parameters: [{ name: seconds, value: "60" }]
  # As a container's first process, psql ignores SIGTERM.
  podSpecPatch: "terminationGracePeriodSeconds: 1"
  templateDefaults:
    script:
      image: postgres:18-alpine
      command: [psql, -v, ON_ERROR_STOP=1, -v, "schema={{inputs.parameters.schema}}"]
      args: [-v, "seconds={{workflow.parameters.seconds}}", -f]
      envFrom: [{ secretRef: { name: database } }]
      env: [{ name: PGAPPNAME, value: "{{inputs.parameters.schema}}" }]

  templates:
    - name: main
      steps:
        - - name: create
            template: create-schema
            arguments: &schema # The name is chosen first, so the teardown knows it even if the step dies.
              parameters: [{ name: schema, value: "run_{{workflow.uid}}" }]
        - - name: load
            template: load
            arguments: *schema

    - name: create-schema
      inputs: &inputs
        parameters: [{ name: schema }]
      teardown:
        template: drop-schema
        arguments:
          parameters: [{ name: schema, value: "{{inputs.parameters.schema}}" }]
      script:
        source: |
          CREATE SCHEMA :"schema";

    - name: load
      inputs: *inputs
      script:
        source: |
          CREATE TABLE :"schema".readings (value int);
          INSERT INTO :"schema".readings SELECT 1 FROM pg_sleep(:'seconds');

    - name: drop-schema
      inputs: *inputs
      script:
        source: |
          -- A query outlives a client that is killed, and its locks would hold up the DROP.
          SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE application_name = :'schema' AND pid <> pg_backend_pid();
          -- A teardown may run twice, or for a step that made nothing.
          DROP SCHEMA IF EXISTS :"schema" CASCADE;
