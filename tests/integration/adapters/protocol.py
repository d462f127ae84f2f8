"""What contract.py needs of each framework. drivers/NAME.py defines a class `Driver` like this."""

from dataclasses import dataclass, field
from typing import Protocol


@dataclass
class Turn:
    """How a run of the agent ended: with `text`, or with requests that are `waiting`."""

    #: What the model was given as the code tool's result.
    text: str | None = None
    #: The tool and the arguments of each request, as the framework shows them to an application.
    waiting: list[tuple[str, dict]] = field(default_factory=list)
    #: All that the application would store in order to go on. It survives JSON.
    saved: str | None = None


class Driver(Protocol):
    """A real agent whose scripted model calls the code tool once with a program, and then ends."""

    #: False for a framework with no pause. Its driver keeps the run waiting in the framework's
    #: permission callback until resume(), and `saved` is good only once, for this object.
    saves_state: bool

    def __init__(self, tools, guarded, **settings):
        """Makes each function, sync or async, one of the framework's own tools.

        Those of `guarded` are marked, in the framework's way, as needing approval. The driver adds
        `whoami()`, which gives the `user` that it finds in the framework's run context.
        `settings` are those of Hatchway.
        """

    async def send(self, conversation: str, program: str, user: str = "nobody") -> Turn:
        """One more run in a conversation. Cancelling the task is to cancel the framework's run."""

    async def resume(self, saved: str, approve: bool, user: str = "nobody") -> Turn:
        """Gives every waiting request that answer. It uses nothing but `saved` of earlier runs."""

    async def aclose(self): ...
