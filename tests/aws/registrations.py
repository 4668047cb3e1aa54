"""What a cluster has registered, and what that does to its users."""

import json
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness import Cluster, Json, Response, objects, wait_for

COLLECTIONS = [
    f"/apis/admissionregistration.k8s.io/v1/{role}webhookconfigurations"
    for role in ("mutating", "validating")
]
MUTATE, VALIDATE = "deployment-mutate", "deployment-validate"
LOOKUPS = "nodemaintenance-validate"
ONE = ["--webhook", VALIDATE]
TWO = ["--webhook", MUTATE, *ONE]
DENIAL = 'admission webhook "vdeployment.kb.io" denied the request: need to set RunAsNonRoot'


def registered(cluster: Cluster) -> dict[str, Json]:
    items = [item for path in COLLECTIONS for item in cluster.api.get(path)["items"]]
    return {item["metadata"]["name"].removeprefix("lambda-admission-"): item for item in items}


def webhooks(cluster: Cluster) -> dict[str, Json]:
    return {name: item["webhooks"][0] for name, item in registered(cluster).items()}


def try_violator(cluster: Cluster) -> Response:
    cluster.await_registrations()
    return cluster.api.post(objects.deployment("root", run_as_non_root=None), dry_run=True)


def is_enforcing(cluster: Cluster) -> bool:
    response = try_violator(cluster)
    assert response.ok or response.body["message"] == DENIAL, response.body
    return not response.ok


def settings_flag(folder: Path, settings: Json) -> list[str]:
    path = folder / "settings.json"
    path.write_text(json.dumps(settings, ensure_ascii=False))
    return ["--settings", str(path)]


@contextmanager
def always(cluster: Cluster, obj: Json, allowed: bool) -> Iterator[list[Response]]:
    """Two users send `obj` over and over, and must get this answer each time."""
    responses: list[Response] = []
    stop = threading.Event()

    def write() -> None:
        while not stop.wait(0.02):
            responses.append(cluster.api.post(obj, dry_run=True))

    threads = [threading.Thread(target=write) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        wait_for(lambda: responses, "the first write")
        yield responses
        assert all(thread.is_alive() for thread in threads)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    wrong = [response.body for response in responses if response.ok != allowed]
    assert wrong == [], wrong[0]


def steady_writes(cluster: Cluster) -> AbstractContextManager[list[Response]]:
    return always(cluster, objects.deployment("steady"), allowed=True)
