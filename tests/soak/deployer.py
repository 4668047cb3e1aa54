"""Runs `admitctl deploy`, and keeps a second execution environment of each function."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aws.account import Account
from aws.worker import Worker
from harness import Function, Gateway, Invocable, Json
from policies.writing import write
from soak import generation
from soak.languages import Language


class TwoEnvironments(Gateway):
    """Calls a function's live version and its survivor in turn.

    A survivor is never killed or replaced, so that it lives long enough to show a leak. After a
    redeploy it has an older bundle than the webhook configurations were written for.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.survivors: dict[str, Function] = {}
        self.calls: Counter[str] = Counter()
        self._called: set[str] = set()
        self._is_live_only = False

    def target(self, name: str) -> Invocable:
        self.calls[name] += 1
        if self._is_live_only or self.calls[name] % 2:
            return super().target(name)
        self._called.add(name)
        return self.survivors[name]

    def has_called_each_survivor(self) -> bool:
        return self._called == self.survivors.keys()

    @contextmanager
    def live_only(self) -> Iterator[None]:
        self._is_live_only = True
        yield
        self._is_live_only = False


class Deployer:
    """Each deploy is a new edition of the policies, in which those that can move change places."""

    def __init__(
        self, account: Account, gateway: TwoEnvironments, languages: Sequence[Language]
    ) -> None:
        self.edition = -1
        self._account, self._gateway, self._languages = account, gateway, languages

    def install(self, worker: Worker, parts: ExitStack) -> None:
        """The first edition is all in the functions, so that the survivors have every rule."""
        readers = self._account.cluster.reader_kubeconfig
        self.deploy(worker.credentials(), "--lookup-kubeconfig", readers)
        for name in self._gateway.routes:
            survivor = self._account.function(name).another()
            self._gateway.survivors[name] = parts.enter_context(survivor)

    def deploy(self, *flags: str | Path) -> None:
        self.edition += 1
        folder = self._account.folder
        each = (language.policies(self.edition) for language in self._languages)
        policies = write(folder / "policies.yaml", itertools.chain(*each, [generation.POLICY]))
        settings: Json = {"placement": "auto" if self.edition % 2 else "function"}
        given = ("--policies", policies, "--settings", write(folder / "settings.yaml", [settings]))
        # It waits until the endpoint answers as the new bundles do, which a survivor never will.
        with self._gateway.live_only():
            self._account.run("deploy", *given, *flags)
