"""A real control plane, the real function binaries and a stand-in for API Gateway, on loopback."""

from .api import Api, ApiError, Response
from .cluster import READERS, Cluster
from .function import Function
from .gateway import Exchange, FunctionError, Gateway, Invocable, http_event
from .kubectl import Kubectl
from .pki import Authority, KeyPair
from .process import Process, Result, clean_env, free_port, run, wait_for
from .project import (
    BACKGROUND,
    MUTATIONS,
    PATHS,
    POLICIES,
    ROOT,
    Json,
    admitctl,
    binary,
    path_of,
    tool,
)
from .stack import Stack

__all__ = [
    "BACKGROUND",
    "MUTATIONS",
    "PATHS",
    "POLICIES",
    "READERS",
    "ROOT",
    "Api",
    "ApiError",
    "Authority",
    "Cluster",
    "Exchange",
    "Function",
    "FunctionError",
    "Gateway",
    "Invocable",
    "Json",
    "KeyPair",
    "Kubectl",
    "Process",
    "Response",
    "Result",
    "Stack",
    "admitctl",
    "binary",
    "clean_env",
    "free_port",
    "http_event",
    "path_of",
    "run",
    "tool",
    "wait_for",
]
