"""moto on loopback, and boto3's clients for it."""

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import boto3
from moto.secretsmanager.models import SecretsManagerBackend
from moto.server import ThreadedMotoServer

from aws.cloudformation import REGION


@contextmanager
def moto_server() -> Iterator[str]:
    """Gives its URL."""
    read = SecretsManagerBackend.get_secret_value

    def read_current_by_default(
        self: SecretsManagerBackend, secret_id: str, version_id: str, version_stage: str
    ) -> Any:
        """As AWS does. moto's default version does not follow a label that is moved."""
        stage = version_stage if version_stage or version_id else "AWSCURRENT"
        return read(self, secret_id, version_id, stage)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        with patch.object(SecretsManagerBackend, "get_secret_value", read_current_by_default):
            yield "http://{}:{}".format(*server.get_host_and_port())
    finally:
        server.stop()


@functools.cache
def client(service: str, url: str) -> Any:
    session: Any = boto3.Session("testing", "testing", region_name=REGION)
    return session.client(service, endpoint_url=url)
