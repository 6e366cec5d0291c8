"""One provider's calls to one model. The plan caps their number, and they are numbered as they come."""

from metax_bench.client.chat import MetaXClient
from metax_bench.client.dialects.chat import Reply
from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.evidence.flags import Flag
from metax_bench.load.job import Job
from metax_bench.suites.clis.trial import Sent, Trial


class Lane:
    def __init__(self, job: Job, model: str, provider: str) -> None:
        self.job, self.model, self.provider = job, model, provider
        self.served_model = job.plan.split(model)[0]  # as its target knows it
        blocks = (b for b in job.plan.work if (b.kind, b.model, b.group) == ("call", model, provider))
        names = (name for block in blocks for name in block.names())
        self._owed = ((name, attempt) for name in names if (attempt := job.next_attempt(model, name, group=provider)))

    @property
    def client(self) -> MetaXClient:
        return self.job.clients.client_for(self.model)

    async def call(self, request: Request, sent: Sent, trial: Trial, relay: Reply | None = None) -> ChatResult | None:
        """Make a call on a trial's behalf. None means that the run has stopped."""
        sent.item, sent.attempt = next(self._owed, ("", 1))
        if not sent.item:
            self.job.stop(Flag.of("requests_spent", provider=self.provider))
            return None
        request.item, request.group = sent.item, self.provider
        trial.requests.append(sent)  # first, since a cancelled call is logged but does not return
        if not (result := await self.job.call(request, reply=(lambda: relay) if relay else None)):
            trial.requests.remove(sent)
        return result
