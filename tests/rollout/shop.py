"""A namespace of workloads under real controllers, with a stand-in for the kubelet."""

from collections.abc import Callable

from harness import Cluster, Json, Result, objects, wait_for
from harness.api import object_path

CONTROLLERS = (
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
    "job",
    "cronjob",
    "garbagecollector",
)
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Shop:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.cluster = cluster
        self.namespace = namespace

    def kubectl(self, *args: str, stdin: Json | str = "", check: bool = True) -> Result:
        return self.cluster.kubectl("--namespace", self.namespace, *args, stdin=stdin, check=check)

    def manifest(self, kind: str, name: str, image: str, replicas: int = 1) -> Json:
        pod = {
            "containers": [{"name": "app", "image": image}],
            "securityContext": {"runAsNonRoot": True},
            "restartPolicy": "Never" if "Job" in kind else "Always",
        }
        template: Json = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec: Json = {"selector": {"matchLabels": {"app": name}}, "template": template}
        match kind:
            case "Pod":
                return objects.manifest("v1", kind, name, self.namespace, spec=pod)
            case "Job":
                spec = {"template": template}
            case "CronJob":
                spec = {"schedule": "0 0 1 7 *", "jobTemplate": {"spec": {"template": template}}}
            case "Deployment" | "ReplicaSet" | "StatefulSet":
                spec["replicas"] = replicas
        version = "batch/v1" if "Job" in kind else "apps/v1"
        return objects.manifest(version, kind, name, self.namespace, spec=spec)

    def create(self, kind: str, name: str, image: str, replicas: int = 1) -> None:
        self.cluster.api.create(self.manifest(kind, name, image, replicas))

    def items(self, path: str, app: str = "") -> list[Json]:
        """`path` is a group's and a resource's, such as `apis/apps/v1/replicasets`."""
        prefix, _, resource = path.rpartition("/")
        query = f"?labelSelector=app%3D{app}" if app else ""
        found: list[Json] = self.cluster.api.get(
            f"/{prefix}/namespaces/{self.namespace}/{resource}{query}"
        )["items"]
        return found

    def pods(self, app: str = "") -> list[Json]:
        """It reports any new one ready, as a kubelet would."""
        pods: list[Json] = [
            it | {"apiVersion": "v1", "kind": "Pod"} for it in self.items("api/v1/pods", app)
        ]
        for pod in pods:
            if pod["status"]["phase"] == "Pending":
                path, media = f"{object_path(pod)}/status", "application/merge-patch+json"
                self.cluster.api.request("PATCH", path, {"status": READY}, media)
        return pods

    def uids(self, app: str) -> set[str]:
        return {it["metadata"]["uid"] for it in self.pods(app)}

    def await_pods(
        self, app: str, count: int, image: str, replacing: set[str] | None = None
    ) -> None:
        def are_there() -> bool:
            found = [
                (
                    it["spec"]["containers"][0]["image"],
                    it["status"]["phase"],
                    it["metadata"]["uid"] in (replacing or ()),
                )
                for it in self.pods(app)
            ]
            return found == [(image, "Running", False)] * count

        self.wait_for(are_there, f"{count} new Pods of {app} on {image}")

    def run_cron_job(self, name: str) -> None:
        """Takes its Job away, and has its controller make up for a missed run."""
        self.kubectl("delete", "jobs", "--selector", f"app={name}", "--cascade=foreground")
        cron_job = self.manifest("CronJob", name, "")

        def has_a_job() -> bool:
            if self.items("apis/batch/v1/jobs", name):
                return True
            status = {"lastScheduleTime": "2020-01-01T00:00:00Z"}
            self.cluster.api.patch(f"{object_path(cron_job)}/status", {"status": status})
            return False

        self.wait_for(has_a_job, f"a Job of {name}")

    def wait_for(self, condition: Callable[[], bool], what: str) -> None:
        """A controller that is denied says so in its log, so a failure shows that."""
        try:
            wait_for(condition, what)
        except Exception as error:
            log = (self.cluster.folder / "kube-controller-manager.log").read_text()
            denials = [it for it in log.splitlines() if "denied" in it]
            raise AssertionError("\n".join([str(error), *denials[-3:]])) from error
