"""The quick start's commands, as the page gives them, on a real cluster with no AWS account."""

import os
import re
import textwrap

from harness import ROOT, binary, run, tool


def test_the_quick_start_enforces_a_policy_and_removes_it(bare_cluster):
    page = (ROOT / "docs/quick-start.md").read_text()
    _unpack, *blocks = re.findall(r"```sh\n(.*?) *```", page, re.DOTALL)
    assignment, *commands = "".join(map(textwrap.dedent, blocks)).splitlines()
    env = {
        "KUBECONFIG": str(bare_cluster.admin_kubeconfig),
        "PATH": f"{binary('admitctl').parent}:{tool('kubectl').parent}:{os.environ['PATH']}",
    }

    results = [
        run("sh", "-c", f"{assignment}; {it}", env=env, cwd=ROOT, check=False) for it in commands
    ]

    assert [it.code for it in results] == [0, 1, 0, 0, 1, 0, 0], results
    _test, check, _audit, _deploy, create, status, _remove = results
    assert "1 allowed, 1 denied" in check.stderr
    assert "a Service may not be a LoadBalancer" in create.stderr
    assert "no-load-balancer" in status.stdout
    assert bare_cluster.kubectl("get", "validatingadmissionpolicies", "-oname").stdout == ""
