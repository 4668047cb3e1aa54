"""`admitctl check` gives the verdict of `kubectl apply --dry-run=server`."""

import copy
import json

import pytest
import yaml

from harness import ROOT, admitctl, objects, openshift

pytestmark = pytest.mark.usefixtures("stack")

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  selector: {matchLabels: &labels {app: web}}
  template:
    metadata: {labels: *labels}
    spec:
%s
"""
CONTAINERS = "      containers: [{name: app, image: nginx}]"

# A pod spec that the API server stores quite differently from how it is written.
DEFAULTED = """\
      serviceAccountName: web
      hostNetwork: false
      nodeSelector: {}
      tolerations: []
      initContainers: [{name: init, image: "registry:5000/busybox", args: null}]
      containers:
        - name: app
          image: nginx:1.27
          ports: [{containerPort: 80}]
          resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1}}
          readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0, timeoutSeconds: 0}
          livenessProbe: {grpc: {port: 81}}
          volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: false}]
          env:
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      volumes:
        - {name: scratch}
        - {name: memory, emptyDir: {sizeLimit: 0.5Gi}}
        - {name: host, hostPath: {path: /var/log}}
        - {name: disk, gcePersistentDisk: {pdName: d, partition: 0}}
        - {name: secret, secret: {secretName: s}}
        - {name: config, configMap: {name: c, defaultMode: 0644}}
        - name: projected
          projected: {sources: [{configMap: {name: c}}, {serviceAccountToken: {path: t}}]}
        - name: claim
          ephemeral:
            volumeClaimTemplate:
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""


@pytest.fixture
def agreed(kubectl, ctl):
    """Whether both allow the file. It fails when they differ, or give different reasons."""

    def agreed(file, *flags):
        theirs = kubectl("apply", "--dry-run=server", "-f", file, check=False)
        ours = ctl("check", file, "--output", "json", *flags)
        assert ours.code == theirs.code, f"{theirs}\n{ours}"
        if "denied the request" in theirs.stderr:
            assert ours.json()["results"][0]["messages"][0] in theirs.stderr
        return ours.code == 0

    return agreed


def test_on_the_examples(cluster, agreed):
    openshift.install(cluster)
    for file in sorted(ROOT.glob("examples/*/nodemaintenance-*.yaml")) + sorted(
        ROOT.glob("examples/good/nodemaintenance.yaml")
    ):
        labels = objects.CONTROL_PLANE if "quorum" in file.name else {}
        cluster.load(objects.node(yaml.safe_load(file.read_text())["spec"]["nodeName"], labels))
    for folder, is_allowed in (("good", True), ("bad", False)):
        files = sorted(ROOT.glob(f"examples/{folder}/*.yaml"))
        assert len(files) >= 3
        assert {file.name: agreed(file) for file in files} == {f.name: is_allowed for f in files}


def test_a_node_maintenance_is_no_duplicate_of_itself(cluster, kubectl, agreed, save):
    cluster.load(objects.node("busy"))
    first = save(objects.node_maintenance("first", "busy"))
    kubectl("apply", "-f", first)
    assert agreed(first)
    assert not agreed(save(objects.node_maintenance("second", "busy")))


def test_two_maintenances_for_one_node_in_one_file(cluster, kubectl, ctl, save):
    cluster.load(objects.node("twice"))
    file = save(yaml.dump_all(objects.node_maintenance(name, "twice") for name in ("a", "a", "b")))
    results = ctl("check", file, "--output", "json").json()["results"]
    assert [one["allowed"] for one in results] == [True, True, False]
    assert results[2]["messages"][0] in kubectl("apply", "-f", file, check=False).stderr


def test_on_files_that_were_joined(agreed, save):
    pod = f"{CONTAINERS}\n      securityContext: {{runAsNonRoot: true}}"
    a, b, c = (DEPLOYMENT % (name, pod) for name in "abc")
    assert agreed(save(f"\ufeff{a}---\n\ufeff{b}---#c\n{c}"))


def test_a_failed_lookup_is_no_verdict(cluster, save):
    file = save(objects.node_maintenance("m/../x", "busy"))
    nobody = cluster.kubeconfig("nobody")
    result = admitctl("check", file, "--kubeconfig", nobody, "-o", "json", check=False)
    assert result.code == 2
    assert result.json()["results"][0]["allowed"] is None
    assert "could not get node" in result.stderr


@pytest.mark.parametrize(
    ("context", "is_allowed"),
    [
        ("{runAsNonRoot: yes}", True),
        ("{runAsNonRoot: off}", True),
        ("{runAsNonRoot: 'yes'}", False),
        ("{runAsNonRoot: ~}", False),
        ("{<<: {runAsNonRoot: true}}", True),
        ("{<<: {runAsNonRoot: true}, runAsNonRoot: null}", False),
        ("{runAsNonRoot: null, <<: {runAsNonRoot: true}}", True),
        ("{<<: [{runAsNonRoot: null}, {runAsNonRoot: true}]}", False),
        ("{runAsNonRoot: true}\n      securityContext: {}", False),
    ],
)
def test_on_yaml(agreed, save, context, is_allowed):
    pod = f"{CONTAINERS}\n      securityContext: {context}"
    assert agreed(save(DEPLOYMENT % ("web", pod))) is is_allowed


@pytest.mark.parametrize(
    ("container", "is_allowed"),
    [
        ("env: [{name: DEBUG, value: 'yes'}]", True),
        ("env: [{name: DEBUG, value: yes}]", False),
        ("ports: [{containerPort: '80'}]", False),
        ("resources: {requests: {cpu: 0.5, memory: 1e9}}, args: [null]", True),
        ("resources: {requests: {cpu: 0.5}}, args: [80]", False),
        ("args: [null], env: [{name: DEBUG, value: yes}]", False),
        ("resources: {requests: {memory: 1GB}}", False),
        ("command: [kubectl, apply, -f, -], args: [-, a]", True),
        ('args: ["it\\\'s"#comment\n        ]', True),
    ],
)
def test_on_a_deployments_types(agreed, save, container, is_allowed):
    pod = "      securityContext: {runAsNonRoot: true}\n" + CONTAINERS.replace(
        "}", f", {container}}}"
    )
    assert agreed(save(DEPLOYMENT % ("web", pod))) is is_allowed


@pytest.mark.parametrize(
    ("fields", "is_allowed"),
    [
        ("replicas: 100.0", True),
        ("replicas: 0144", True),
        ("replicas: 0x65", False),
        ("replicas: 1_01", False),
        ("replicas: '3'", False),
        ("replicas:", True),
        ("replica: 3", False),
        ("selector: null", False),
        ("revisionHistoryLimit: -1", False),
        ("updateStrategy: {inPlaceUpdateStrategy: {readiness: Soon}}", False),
        ("updateStrategy: {inPlaceUpdateStrategy: {readiness: ''}, type: null}", True),
    ],
)
def test_on_the_neoset_schema(agreed, save, fields, is_allowed):
    text = yaml.dump(objects.neoset("db"))
    assert agreed(save(f"{text}  {fields}\n")) is is_allowed


@pytest.mark.parametrize("verb", ["apply", "create"])
def test_on_updates_of_an_old_violator(stack, kubectl, agreed, save, verb):
    text = DEPLOYMENT % (f"old-{verb}", DEFAULTED)
    with stack.unregistered():
        kubectl(verb, "-f", "-", stdin=text)
    stored = save(kubectl("get", "deployment", f"old-{verb}", "-o", "yaml").stdout)
    for old in (stored, save(text)):
        assert agreed(save(text + "  replicas: 2\n"), "--old", old)
        respelled = text.replace("cpu: 0.5", "cpu: 500m") + "      restartPolicy: Always\n"
        assert agreed(save(respelled), "--old", old)
        assert not agreed(save(text.replace("nginx:1.27", "nginx:1.28")), "--old", old)


@pytest.mark.parametrize("verb", ["apply", "create"])
def test_on_updates_of_what_others_added_to(stack, kubectl, agreed, save, verb):
    volume = "        - {name: ceph, rbd: {monitors: [m], image: i}}\n"
    text = DEPLOYMENT % (f"shared-{verb}", DEFAULTED + volume)
    added = {
        "name": "app",
        "ports": [{"containerPort": 9090}],
        "volumeMounts": [{"name": "host", "mountPath": "/logs"}],
        "env": [{"name": "INJECTED", "value": "1"}],
    }
    patch = json.dumps({"spec": {"template": {"spec": {"containers": [added]}}}})
    with stack.unregistered():
        kubectl(verb, "-f", "-", stdin=text)
        kubectl("patch", "deployment", f"shared-{verb}", "--patch", patch)
    old = save(kubectl.get(f"deployment/shared-{verb}"))
    assert agreed(save(text), "--old", old)
    assert not agreed(save(text.replace("nginx:1.27", "nginx:1.28")), "--old", old)


def test_on_updates_of_a_neoset(kubectl, agreed, save):
    neoset = objects.neoset("scaled", volumeClaimTemplates=[objects.claim("1Gi")])
    kubectl.apply(neoset)
    kubectl("scale", "neoset/scaled", "--replicas=5")
    status = '{"status": {"replicas": 5, "updatedReplicas": 5}}'
    kubectl("patch", "neoset/scaled", "--subresource=status", "--type=merge", "-p", status)
    old = save(kubectl.get("neoset/scaled"))

    def edited(**fields):
        new = copy.deepcopy(neoset)
        new["spec"] |= fields
        return save(new)

    assert agreed(edited(), "--old", old), "the replicas are the autoscaler's, and stay"
    assert not agreed(edited(replicas=2), "--old", old)
    assert agreed(edited(volumeClaimTemplates=[objects.claim("1024Mi")]), "--old", old)
    assert not agreed(edited(volumeClaimTemplates=[objects.claim("2Gi")]), "--old", old)


@pytest.mark.parametrize(
    "obj", [objects.deployment("new"), objects.neoset("new")], ids=["Deployment", "NeoSet"]
)
@pytest.mark.parametrize(
    "metadata",
    [
        {"name": "a.b-c"},
        {"name": "Web_App"},
        {"name": "a" * 254},
        {"labels": {"a": 1}},
        {"labels": {"a": None}},
        {"labels": {"a": "two words"}},
        {"labels": {"a/b/c": "d"}},
        {"labels": ["a"]},
        {"annotations": {"a": True}},
        {"annotations": {"Example.com/A": "any text"}},
        {"annotations": {"a b": "c"}},
        {"annotations": {"a": "x" * 300_000}},
    ],
    ids=lambda it: str(it)[:40],
)
def test_metadata_gets_the_api_servers_verdict(cluster, save, obj, metadata):
    obj = obj | {"metadata": obj["metadata"] | metadata}
    checked = admitctl("check", save(obj), check=False)
    assert checked.code == (0 if cluster.api.post(obj, dry_run=True).ok else 1)
