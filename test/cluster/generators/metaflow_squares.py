"""A flow with a parameter, a foreach and a retry."""

from metaflow import FlowSpec, Parameter, current, kubernetes, retry, step

small = kubernetes(image="python:3.13-alpine", cpu=0.1, memory=256, disk=16)


class Squares(FlowSpec):
    count = Parameter("count", default=1)

    @small
    @step
    def start(self):
        self.numbers = list(range(2, 2 + self.count))
        self.next(self.square, foreach="numbers")

    @small
    @retry(times=1, minutes_between_retries=0)
    @step
    def square(self):
        assert self.input != 2 or current.retry_count == 1, "the first item fails once"
        self.value = self.input**2
        self.next(self.add)

    @small
    @step
    def add(self, inputs):
        self.total = sum(each.value for each in inputs)
        self.next(self.end)

    @small
    @step
    def end(self):
        print(f"the total is {self.total}")


if __name__ == "__main__":
    Squares()
