"""`make demo`: a real API server refuses and accepts kubectl's writes, as the functions say."""

import argparse
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Cluster, Stack, admitctl, objects, openshift, tool

CLUSTER_POLICY = "examples/classic/pinned-images"
POLICIES = [
    CLUSTER_POLICY,
    "examples/policies/no-load-balancer",
    "examples/policies/unique-ingress-host",
]
OPENING = {
    "The API server enforces it, with no webhook and no Pod": [
        "get validatingwebhookconfigurations,pods --all-namespaces",
        "run web --image=nginx:latest",
    ],
}
STORY = {
    "The CEL policies deny a write each, one in the API server and one in a function": [
        f"apply -f {policy}/objects.yaml" for policy in POLICIES[1:]
    ],
    "A Deployment must say whether it runs as root, and is stamped when it changes": [
        "apply -f examples/bad/deployment.yaml",
        "apply -f examples/good/deployment.yaml",
        "get deployment web -o jsonpath={.metadata.annotations.deployment_timestamp}",
    ],
    "A NeoSet gets its defaults, and must stay within its caps": [
        "apply -f examples/bad/neoset.yaml",
        "apply -f examples/good/neoset.yaml",
        "get neoset mysql -o jsonpath={.spec.updateStrategy}",
        "scale neoset mysql --replicas=101",
    ],
    "A NodeMaintenance is checked against the cluster, etcd's quorum included": [
        "apply -f examples/bad/nodemaintenance.yaml",
        "apply -f examples/bad/nodemaintenance-quorum.yaml",
        "apply -f examples/good/nodemaintenance.yaml",
    ],
}


def progress(message: str) -> None:
    print(f"demo: {message}", file=sys.stderr, flush=True)


def furnish(cluster: Cluster) -> None:
    """A worker, and an OpenShift control-plane node that etcd cannot spare."""
    cluster.install_project()
    openshift.install(cluster)
    cluster.load(objects.node("worker-1"), objects.node("master-1", objects.CONTROL_PLANE))
    cluster.load(openshift.budget(disruptions_allowed=0), openshift.guard_pod("master-1"))


def enforce_with_nothing_running(cluster: Cluster) -> None:
    print(f"# A Kyverno ClusterPolicy, unchanged\n$ cat {CLUSTER_POLICY}/policy.yaml")
    print((ROOT / CLUSTER_POLICY / "policy.yaml").read_text(), end="")
    flags = ["--webhook=policy-validate", f"--policies={CLUSTER_POLICY}"]
    print(f"$ admitctl manifests {' '.join(flags)} | kubectl apply -f -")
    print(cluster.kubectl.apply(admitctl("manifests", *flags).stdout).stdout, end="")
    cluster.await_policies()
    run_commands(cluster, OPENING)


def tell_story(cluster: Cluster) -> None:
    flags = [f"--policies={policy}" for policy in POLICIES]
    print(f"\n# Your own policies run where they should\n$ admitctl policies {' '.join(flags)}")
    print(admitctl("policies", *flags).stdout, end="")
    run_commands(cluster, STORY)


def run_commands(cluster: Cluster, story: dict[str, list[str]]) -> None:
    for heading, commands in story.items():
        print(f"\n# {heading}")
        for command in commands:
            result = cluster.kubectl(*command.split(), check=False)
            print(f"$ kubectl {shlex.join(command.split())}")
            print((result.stderr + result.stdout).rstrip(), flush=True)
            if "failed calling webhook" in result.stderr:
                sys.exit("demo: a function did not answer")


def stay_up(cluster: Cluster, stack: Stack) -> None:
    cluster.start_controllers()
    print("\nThe cluster stays up until Ctrl-C. In another terminal:\n")
    print(f"  export KUBECONFIG={shlex.quote(str(cluster.admin_kubeconfig))}")
    print(f"  export PATH={shlex.quote(str(tool('kubectl').parent))}:$PATH")
    print("  kubectl get deployments,neosets,nodemaintenances")
    print(f"  tail -f {shlex.quote(str(stack.folder))}/*.log", flush=True)
    signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="stay up until Ctrl-C")
    keep = parser.parse_args().keep
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="lambda-admission-") as folder:
        progress("starting etcd and kube-apiserver")
        with Cluster(Path(folder, "cluster")) as cluster:
            enforce_with_nothing_running(cluster)
            furnish(cluster)
            progress("starting six functions under AWS's Lambda emulator, and registering them")
            with Stack(cluster, Path(folder, "functions")) as stack:
                stack.placement = "auto"
                stack.run_policies([ROOT / policy for policy in POLICIES])
                stack.register("--openshift")
                cluster.await_permission(
                    verb="list", group="networking.k8s.io", resource="ingresses"
                )
                tell_story(cluster)
                if keep:
                    stay_up(cluster, stack)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        progress("stopped, and cleaned up")
        sys.exit(130)
