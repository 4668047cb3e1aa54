import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from e2e.messages import RUN_AS_NON_ROOT
from harness import ROOT, Kubectl, Process, binary, run, wait_for

DEMO = [sys.executable, ROOT / "scripts" / "demo.py"]


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def env(scratch):
    return {
        "TMPDIR": str(scratch),
        "PYTHONPATH": str(ROOT / "tests"),
        "ADMISSION_BINARIES": str(binary("admitctl").parent),
    }


def processes_in(folder):
    """Every server runs in the folder that holds its log."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink().is_relative_to(folder):
                found.append(link.parent.name)
    return found


def kept_demo(tmp_path, env):
    demo = Process([*DEMO, "--keep"], tmp_path / "demo.log", env)
    demo.wait_until(lambda: "tail -f" in demo.output(), "the demo to come up")
    return demo


def test_it_shows_denials_and_successes_and_leaves_nothing(scratch, env):
    output = run(*DEMO, env=env).stdout

    opening = output.partition("# Your own policies")[0]
    assert "No resources found" in opening
    assert "An image may not have the tag latest. rule not-latest failed" in opening
    assert RUN_AS_NON_ROOT in output
    assert "Invalid value: 200: exceeds the limit of 100" in output
    assert "no node with name wroker-1 found" in output
    assert "will violate etcd quorum" in output
    assert "denied request: a Service may not be a LoadBalancer" in output
    assert output.count(" created\n") == 8
    assert "the Ingress default/shop has that host already" in output
    assert re.search(r"not-latest .* apiserver .*\nunique-ingress-host .* function ", output)
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_a_kept_cluster_works_until_ctrl_c(tmp_path, scratch, env):
    with kept_demo(tmp_path, env) as demo:
        kubectl = Kubectl(Path(re.search(r"KUBECONFIG=(\S+)", demo.output())[1]))
        assert RUN_AS_NON_ROOT in kubectl.refused("create", "deployment", "mine", "--image=nginx")

        demo.popen.send_signal(signal.SIGINT)

        assert demo.popen.wait(timeout=60) == 130
        assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_no_server_outlives_a_demo_that_is_killed(tmp_path, scratch, env):
    with kept_demo(tmp_path, env) as demo:
        assert processes_in(scratch)

        demo.popen.kill()

        wait_for(lambda: not processes_in(scratch), "the servers to end")
