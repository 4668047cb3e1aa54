"""What calls a deployed policy-background besides the API: its queue and its schedules."""

import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from aws.account import Account
from aws.moto_server import client
from harness import BACKGROUND, Function, Json
from operations.rules import WRITERS
from operations.sqs import Queue

RETRY_SECONDS = 5


class Worker:
    """Use it as a context manager, from before the first deploy.

    The queue and the schedules have an execution environment each, of the version that is live.
    """

    def __init__(self, account: Account) -> None:
        self._account = account
        self.queue = Queue(client("sqs", account.moto_url), uuid.uuid4().hex, RETRY_SECONDS)
        account.references["PolicyBackgroundQueue"] = self.queue.url
        account.references["PolicyBackgroundDeadLetters"] = self.queue.dead_letters
        self.environments: dict[tuple[str, Function], Function] = {}
        self._starting = threading.Lock()
        self._parts = ExitStack()

    def __enter__(self) -> "Worker":
        self.queue.start(self._consume)
        return self

    def __exit__(self, *_: object) -> None:
        self.queue.stop()
        self._parts.close()

    def credentials(self) -> str:
        """The flag of `deploy` that gives it a user, with only the rights that `deploy` grants."""
        account = self._account
        kubeconfig = account.cluster.kubeconfig("worker", [WRITERS]).read_text()
        secret = account.secrets.create_secret(Name=uuid.uuid4().hex, SecretString=kubeconfig)
        return f"--parameter=BackgroundKubeconfigSecret={secret['ARN']}"

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No message is delivered for the length of the block."""
        self.queue.stop()
        yield
        self.queue.start(self._consume)

    def run_schedule(self, name: str = "Sweep") -> Json:
        """With the template's own input. It leaves most of the work on the queue."""
        (target,) = self._properties(f"PolicyBackground{name}")["Targets"]
        return self.environment("schedules").call(json.loads(target["Input"]))

    def environment(self, caller: str) -> Function:
        live = self._account.function(BACKGROUND)
        with self._starting:
            if (caller, live) not in self.environments:
                function = live.another()
                timeout = self._properties("PolicyBackground")["Timeout"]
                function.env["AWS_LAMBDA_FUNCTION_TIMEOUT"] = str(timeout)
                self.environments[caller, live] = self._parts.enter_context(function)
            return self.environments[caller, live]

    def _consume(self, event: Json) -> Json:
        return self.environment("queue").call(event)

    def _properties(self, resource: str) -> Json:
        assert self._account.stack is not None
        return self._account.stack.properties(resource)
