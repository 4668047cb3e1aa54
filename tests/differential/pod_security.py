"""`validate.podSecurity` beside the API server's Pod Security admission, and beside Kyverno.

The API server gives the verdict for a level and a version. Kyverno gives the message, and what
exclusions do.
"""

import copy
import json
import random
import re
from pathlib import Path
from typing import Any

import yaml

from differential.tally import Tally
from harness import Cluster, Json, admitctl, objects, run, tool

PODS, RULES = 40, 6
VERSIONS = ["latest"] * 4 + [f"v1.{it}" for it in range(19, 33)]
PROFILES = [{"type": "Unconfined"}, {"type": "RuntimeDefault"}, None]
PROFILES += [{"type": "Localhost", "localhostProfile": "own"}]
SYSCTLS = ["kernel.msgmax", "kernel.shm_rmid_forced", "net.ipv4.ip_local_reserved_ports"]
SYSCTLS += [f"net.ipv4.tcp_{it}" for it in ("syncookies", "fin_timeout", "keepalive_time", "rmem")]
VOLUMES: list[Json] = [{"hostPath": {"path": it}} for it in ("/var/log", "/etc")]
VOLUMES += [
    {"emptyDir": {}},
    {"nfs": {"server": "a", "path": "/"}},
    {"secret": {"secretName": "a"}},
]
ANNOTATED = ["unconfined", "runtime/default", "localhost/own"]

# For each path, the values that may be put there. `None` removes the field.
OF_EITHER: dict[str, list[Any]] = {
    "securityContext": [None],
    "securityContext.runAsNonRoot": [True, False, None],
    "securityContext.runAsUser": [0, 1000],
    "securityContext.seccompProfile": PROFILES,
    "securityContext.appArmorProfile": PROFILES,
    "securityContext.seLinuxOptions.type": ["container_t", "container_engine_t", "spc_t"],
    "securityContext.seLinuxOptions.user": ["system_u"],
    "securityContext.seLinuxOptions.role": ["system_r"],
}
OF_POD: dict[str, list[Any]] = OF_EITHER | {
    **{it: [True, False] for it in ("hostNetwork", "hostPID", "hostIPC", "hostUsers")},
    "securityContext.sysctls": [
        [{"name": it, "value": "1"} for it in SYSCTLS[start : start + count]]
        for start in range(len(SYSCTLS))
        for count in (1, 2)
    ],
    "volumes": [[{"name": "v"} | a, {"name": "w"} | b] for a in VOLUMES for b in VOLUMES],
}
OF_CONTAINER: dict[str, list[Any]] = OF_EITHER | {
    "securityContext.allowPrivilegeEscalation": [True, None],
    "securityContext.capabilities": [None],
    "securityContext.capabilities.drop": [None, ["NET_RAW", "KILL"], ["KILL", "ALL"]],
    "securityContext.capabilities.add": [["NET_BIND_SERVICE"], ["KILL"], ["SYS_TIME", "NET_RAW"]],
    "ports": [[{"containerPort": n, "hostPort": n} for n in it] for it in ([80], [81, 82])],
}
# Each control, whether it takes images, and the fields that an exclusion may name.
IN_CONTAINERS = "spec.containers[*].securityContext"
EXCLUDABLE = [
    ("Capabilities", True, f"{IN_CONTAINERS}.capabilities.add", ["NET_*", "KILL", "SYS_TIME"]),
    ("Capabilities", True, f"{IN_CONTAINERS}.capabilities.drop", ["NET_RAW", "KILL"]),
    ("Host Namespaces", False, "spec.hostPID", ["true", "false"]),
    ("Host Ports", True, "spec.containers[*].ports[*].hostPort", ["80", "82", "8?"]),
    ("HostPath Volumes", False, "spec.volumes[*].hostPath", ["/var/*", "/etc"]),
    ("Volume Types", False, "spec.volumes[*].nfs", ["*", "a"]),
    ("Sysctls", False, "spec.securityContext.sysctls[*].name", ["kernel.*", "net.*"]),
    ("AppArmor", False, "spec.securityContext.appArmorProfile.type", ["Unconfined", "a"]),
    ("Privileged Containers", True, f"{IN_CONTAINERS}.privileged", ["true", "false"]),
    ("/proc Mount Type", True, f"{IN_CONTAINERS}.procMount", ["Unmasked", "a"]),
    ("Privilege Escalation", True, f"{IN_CONTAINERS}.allowPrivilegeEscalation", ["true", "nil"]),
    *(
        (
            control,
            has_images,
            f"{IN_CONTAINERS if has_images else 'spec.securityContext'}.{field}",
            values,
        )
        for has_images in (True, False)
        for control, field, values in [
            ("Seccomp", "seccompProfile.type", ["Unconfined", "a"]),
            ("SELinux", "seLinuxOptions.type", ["spc_t", "a"]),
            ("HostProcess", "windowsOptions.hostProcess", ["true", "false"]),
            ("Running as Non-root", "runAsNonRoot", ["true", "false"]),
            ("Running as Non-root user", "runAsUser", ["0", "1"]),
        ]
    ),
]


def put(holder: Json, path: str, value: object) -> None:
    *parents, key = path.split(".")
    for parent in parents:
        holder = holder.setdefault(parent, {})
    holder.pop(key, None)
    if value is not None:
        holder[key] = copy.deepcopy(value)


def pod(chance: random.Random, name: str) -> Json:
    """One that meets the restricted standard, and then has a few changes."""

    def container(name: str) -> Json:
        context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        return {
            "name": name,
            "image": chance.choice(["web:1", "mesh:2"]),
            "securityContext": context,
        }

    main = [container(it) for it in "ab"[: chance.randint(1, 2)]]
    everyone = main + [container("i")] * chance.randint(0, 1)
    context = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    spec: Json = {"securityContext": context, "containers": main}
    spec["initContainers"] = everyone[len(main) :]
    found = objects.manifest("v1", "Pod", name, "default", spec=spec)
    for _ in range(chance.choice([0, 1, 1, 1, 2, 3])):
        one = chance.choice(everyone)
        holder, paths = chance.choice([(spec, OF_POD), (one, OF_CONTAINER)])
        path = chance.choice(list(paths))
        put(holder, path, chance.choice(paths[path]))
    # The API server accepts each of these only together with something else.
    match chance.randrange(24):
        case 0:
            main[0]["securityContext"] = {"privileged": True}
        case 1:
            put(spec, "hostUsers", False)
            put(main[0], "securityContext.procMount", "Unmasked")
        case 2:
            put(main[0], "livenessProbe.tcpSocket", {"host": "elsewhere", "port": 1})
        case 3 | 4:
            prefix = chance.choice(["apparmor.security.beta", "seccomp.security.alpha"])
            key = f"container.{prefix}.kubernetes.io/a"
            found["metadata"]["annotations"] = {key: chance.choice(ANNOTATED)}
        case 5 | 6:
            spec |= {"os": {"name": "windows"}, "securityContext": {"runAsNonRoot": True}}
            for it in everyone:
                put(it, "securityContext", None)
            if chance.random() < 0.5:
                put(spec, "hostNetwork", True)
                put(spec, "securityContext.windowsOptions.hostProcess", True)
    return found


def exclusion(chance: random.Random) -> Json:
    control, has_images, field, values = chance.choice(EXCLUDABLE)
    found: Json = {"controlName": control}
    if has_images:
        found["images"] = [chance.choice(["*", "*", "mesh*"])]
    if chance.random() < 0.5:
        found |= {"restrictedField": field, "values": chance.sample(values, chance.randint(1, 2))}
    return found


def standard(chance: random.Random) -> Json:
    if chance.random() < 0.4:
        exclude = [exclusion(chance) for _ in range(12)]
        return {"level": "restricted", "version": "latest", "exclude": exclude}
    return {"level": chance.choice(["baseline", "restricted"]), "version": chance.choice(VERSIONS)}


def is_allowed(cluster: Cluster, standard: Json, pod: Json) -> bool:
    name = f"{standard['level']}-{standard['version']}".replace(".", "-")
    namespace = objects.namespace(name)
    key = "pod-security.kubernetes.io/enforce"
    namespace["metadata"]["labels"] = {
        key: standard["level"],
        f"{key}-version": standard["version"],
    }
    if not cluster.api.exists(namespace):
        cluster.api.create(namespace)
    answer = cluster.api.post(
        pod | {"metadata": pod["metadata"] | {"namespace": name}}, dry_run=True
    )
    assert answer.ok or "violates PodSecurity" in answer.body["message"], answer.body
    return answer.ok


def parts(message: str) -> list[str]:
    """After an exclusion, Kyverno lists the checks in a random order."""
    return sorted(re.split(r"(?=\(Forbidden reason)", message))


def messages(folder: Path, standards: list[Json], pods: list[Json]) -> list[dict[str, str]]:
    """Ours and Kyverno's, by `RULE POD`. That of a pass is empty."""
    match = {"any": [{"resources": {"kinds": ["Pod"]}}]}
    rules = [
        {"name": f"r{n}", "match": match, "validate": {"podSecurity": it}}
        for n, it in enumerate(standards)
    ]
    policy = objects.manifest("kyverno.io/v1", "ClusterPolicy", "p", spec={"rules": rules})
    results = [{"policy": "p", "rule": it["name"], "kind": "Pod", "result": "pass"} for it in rules]
    test = {"policies": ["policy.yaml"], "resources": ["pods.yaml"], "results": results}
    for name, documents in {"policy": [policy], "pods": pods, "kyverno-test": [test]}.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump_all(documents))
    tested = admitctl("test", "kyverno-test.yaml", "-ojson", cwd=folder, check=False)
    ours = {
        f"{it['rule']} {it['resource'].removeprefix('default/')}": it["message"] or ""
        for it in tested.json()["results"]
    }
    flags = ["--resource=pods.yaml", "--policy-report", "--output-format=json"]
    applied = run(tool("kyverno"), "apply", "policy.yaml", *flags, cwd=folder, check=False).stdout
    theirs = {
        f"{it['rule']} {it['resources'][0]['name']}": it["message"] * (it["result"] != "pass")
        for it in json.loads(applied[applied.index("{") :])["results"]
    }
    return [ours, theirs]


def compare_pod_security(
    cluster: Cluster, folder: Path, chance: random.Random, tally: Tally
) -> None:
    """Adds one batch of Pods and standards to `tally`."""
    answers = [cluster.api.post(pod(chance, f"p{n}"), dry_run=True) for n in range(PODS)]
    pods = [it.body for it in answers if it.ok]
    standards = [standard(chance) for _ in range(RULES)]
    tally.skipped += (PODS - len(pods)) * RULES
    ours, theirs = messages(folder, standards, pods)
    for n, each in enumerate(standards):
        for it in pods:
            key = f"r{n} {it['metadata']['name']}"
            expected, agrees = theirs[key], parts(ours[key]) == parts(theirs[key])
            if "exclude" not in each:
                allowed = is_allowed(cluster, each, it)
                if each["version"] != "latest":
                    # Kyverno also runs the checks that came after that version.
                    agrees = allowed or set(parts(ours[key])) <= set(parts(expected))
                agrees &= allowed == (not ours[key])
                expected = "" if allowed else expected or "a denial"
            tally.cases += 1
            tally.outcomes["fail" if expected else "pass"] += 1
            if not agrees:
                case = {"podSecurity": each, "pod": it, "expected": expected, "ours": ours[key]}
                tally.differences.append(json.dumps(case))
