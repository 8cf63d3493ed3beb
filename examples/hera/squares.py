"""Squares three numbers at once, on the server that ARGO_HOST names."""

import os

from hera.shared import global_config
from hera.workflows import Steps, Workflow, script

global_config.host = os.environ["ARGO_HOST"]
global_config.token = os.environ["ARGO_TOKEN"]


@script(image="python:3.12-slim")
def square(number: int):
    print(number * number)


with Workflow(generate_name="squares-", namespace="squares", entrypoint="main") as workflow:
    with Steps(name="main"):
        square(with_param=[2, 3, 4])

run = workflow.create(wait=True, poll_interval=1)
print(run.metadata.name, run.status.phase)
