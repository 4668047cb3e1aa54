"""A Pod and each of its controllers, and a policy for each of Kyverno's features."""

from harness import Json, objects

from .writing import KYVERNO, kyverno, rule

NO_NGINX = "object.spec.containers.all(c, !c.image.startsWith('nginx'))"


def workloads(image: str) -> list[Json]:
    name = image.partition(":")[0]
    template: Json = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "c", "image": image}]},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    job = {"template": template | {"spec": template["spec"] | {"restartPolicy": "Never"}}}
    cron = {"schedule": "* * * * *", "jobTemplate": {"spec": job}}
    pod = objects.manifest("v1", "Pod", name, "shop", spec=template["spec"])
    pod["metadata"] |= template["metadata"]
    return [
        pod,
        *(
            objects.manifest("apps/v1", kind, name, "shop", spec=spec)
            for kind in ("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet")
        ),
        objects.manifest("batch/v1", "Job", name, "shop", spec=job),
        objects.manifest("batch/v1", "CronJob", name, "shop", spec=cron),
    ]


EXCEPTION = objects.manifest(
    KYVERNO,
    "PolicyException",
    "e",
    spec={
        "policyRefs": [{"name": "excepted", "kind": "ValidatingPolicy"}],
        "matchConditions": [{"name": "c", "expression": "object.kind == 'Job'"}],
    },
)
KYVERNO_POLICIES = [
    kyverno("autogen", {"expression": NO_NGINX, "message": "no nginx"}),
    kyverno("first-only", "true", NO_NGINX, {"expression": NO_NGINX, "message": "second"}),
    kyverno("metadata", "object.metadata.labels.app != 'nginx'"),
    kyverno("narrowed", NO_NGINX, autogen={"podControllers": {"controllers": ["cronjobs"]}}),
    kyverno("named", "false", on=rule("pods", apiVersions=["v1"], resourceNames=["nginx"])),
    kyverno("condition", "false", matchConditions=[{"name": "c", "expression": NO_NGINX}]),
    kyverno("excepted", NO_NGINX),
    kyverno(
        "images",
        {
            "expression": "false",
            "messageExpression": "[variables.i.registry(), variables.i.repository(), "
            "variables.i.tag()].join(' ')",
        },
        variables=[{"name": "i", "expression": "image(object.spec.containers[0].image)"}],
    ),
]
