"""Uses a server as Hera's users do, and prints what came of it."""

import json
import sys

from hera.exceptions import HeraException
from hera.shared import global_config
from hera.workflows import CronWorkflow, Suspend, Workflow, WorkflowsService, WorkflowTemplate

global_config.host, global_config.token, global_config.namespace = sys.argv[1:]
service = WorkflowsService()


def pause(kind, duration="0", **fields):
    with kind(entrypoint="main", **fields) as made:
        Suspend(name="main", duration=duration)
    return made


def failure(call):
    try:
        call()
    except HeraException as error:
        return type(error).__name__


workflow = pause(Workflow, name="from-hera", labels={"client": "hera"})
workflow.lint()
run = workflow.create(wait=True, poll_interval=1)
pause(WorkflowTemplate, name="from-hera").update()
pause(WorkflowTemplate, "2", name="from-hera").update()
pause(CronWorkflow, name="from-hera", schedules=["0 0 29 2 *"]).create()
reschedule = pause(CronWorkflow, name="from-hera", schedules=["1 0 29 2 *"]).update
# The controller's first write of the status may come between Hera's read and its write.
if failure(reschedule):
    reschedule()
service.get_info()
service.get_user_info()

print(
    json.dumps(
        {
            "phase": run.status.phase,
            "listed": [each.status.phase for each in service.list_workflows(label_selector="client=hera").items],
            "updated": service.get_workflow_template("from-hera").spec.templates[0].suspend.duration,
            "missing": failure(lambda: service.get_workflow("absent")),
            "invalid": failure(pause(Workflow, "soon", name="invalid").create),
            "taken": failure(workflow.create),
            "version": service.get_version().version,
            "archived": service.list_archived_workflows().items,
        }
    )
)
