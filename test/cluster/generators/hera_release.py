"""A template library, and a workflow that uses it with typed scripts, a loop, a tolerated failure and an exit handler."""

from typing import Annotated

from hera.workflows import Container, Input, Output, Parameter, Step, Steps, Workflow, WorkflowTemplate, script
from hera.workflows import models as m

IMAGE = "python:3.13-alpine"


class Version(Input):
    major: int
    minor: int = 0


class Tag(Output):
    tag: Annotated[str, Parameter(name="tag")]


@script(image=IMAGE, constructor="runner")
def name_tag(version: Version) -> Tag:
    return Tag(tag=f"v{version.major}.{version.minor}")


with WorkflowTemplate(name="announcements") as library:
    announce = Container(
        name="announce",
        image="busybox:1.37",
        inputs=[Parameter(name="text")],
        command=["sh", "-c", 'printf %s "$0" > /tmp/said', "{{inputs.parameters.text}}"],
        outputs=[Parameter(name="said", value_from=m.ValueFrom(path="/tmp/said"))],
    )

with Workflow(generate_name="release-", entrypoint="main", on_exit="farewell") as workflow:
    flaky = Container(name="flaky", image="busybox:1.37", command=["false"])
    shared = m.TemplateRef(name=library.name, template=announce.name)
    with Steps(name="main") as steps:
        named = name_tag(arguments={"major": 2})
        with steps.parallel():
            flaky(continue_on=m.ContinueOn(failed=True))
            Step(
                name="announce",
                template_ref=shared,
                arguments={"text": f"{named.get_parameter('tag').value} for {{{{item.os}}}}"},
                with_items=[{"os": "linux"}, {"os": "mac"}],
            )
    with Steps(name="farewell"):
        Step(name="ending", template_ref=shared, arguments={"text": "{{workflow.status}}"})
