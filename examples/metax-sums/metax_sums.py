"""A suite that asks for sums, with its evaluator. ../README.md explains both."""

import dataclasses

import metax_bench as mb


@dataclasses.dataclass(kw_only=True)
class Sums(mb.Suite):
    """How often a model adds two numbers rightly."""

    name = evaluator = "sums"
    questions: int = mb.option(10, "Sums for each model.", least=1)

    def resolve(self, models, client):
        blocks = [mb.Block(model=model, count=self.questions) for model in models]
        return mb.Work(blocks=blocks, measurements=["sums.accuracy"])

    def run(self, job):
        requests = (self.request(model, n) for model in job.plan.models for n in range(self.questions))
        job.wait(mb.closed_loop(job, requests, concurrency=4))

    def request(self, model, n):
        messages = [{"role": "user", "content": f"What is {37 * n} + 58? Reply with the number alone."}]
        case = {"sum": str(37 * n + 58)}  # saved beside the reply, for the evaluator
        return mb.Request(model=model, messages=messages, parameters={"max_tokens": 32}, item=str(n), case=case)


def evaluate(evidence):
    """The share of replies that are the sum. A failed call counts as wrong."""
    measurements = []
    for model, calls in mb.measured(evidence.calls).query("settled").groupby("model"):
        replies = calls.id.map(evidence.replies)
        right = calls.ok & replies.map(lambda reply: reply.content.strip() == reply.case["sum"])
        measurements.append(mb.proportion("sums.accuracy", model, right, reproducibility_class="deterministic"))
    return mb.Evaluation(measurements)
