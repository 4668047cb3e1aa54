"""What a user's scripts can see of admitctl and the functions.

`capture.py` stores these observations of a release. The tests make them again, of today's build.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import yaml

from harness import Cluster, Function, Json, admitctl, http_event
from harness.events import Case

RELEASE = Path(__file__).parent / "first-release"
URL = "https://admission.example.com"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/lambda-admission/leases"
CLAIMS = {"nodemaintenance-validate": {"claims": True}}


def stored(name: str) -> Json:
    document: Json = json.loads((RELEASE / name).read_text())
    return document


def events() -> list[Case]:
    files = sorted(RELEASE.glob("events/*/*.json"))
    return [Case(file) for file in files if len(file.suffixes) == 1]


def commands() -> list[str]:
    listing = admitctl("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (?!help)(\S+)", listing, re.MULTILINE)


def options(command: str) -> list[str]:
    """Each flag of a command's help, with its short form, default and choices, one fact a line."""
    facts = []
    start = re.compile(r"^ {2,6}(?:(-\w), )?(--[a-z][\w-]*)( \[?<)?", re.MULTILINE)
    listing = admitctl(command, "--help").stdout.partition("\nExamples:")[0]
    parts = start.split(listing)[1:]
    for short, flag, value, text in zip(*[iter(parts)] * 4, strict=True):
        facts.append(f"{flag} VALUE" if value else flag)
        facts += [f"{flag} is {short}"] if short else []
        facts += [f"{flag} defaults to {x}" for x in re.findall(r"\[default: (.*?)\]", text)]
        for choices in re.findall(r"\[possible values: (.*?)\]", text):
            facts += [f"{flag} takes {choice}" for choice in choices.split(", ")]
        facts += [f"{flag} takes {x}" for x in re.findall(r"^ +- ([\w-]+)", text, re.MULTILINE)]
    return facts


def keys(value: object, path: str = "") -> Iterator[str]:
    """The path of each value in a document, with its type."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from keys(member, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path}: list"
        for item in value:
            yield from keys(item, f"{path}[]")
    else:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def outcome(command_line: str, cluster: Cluster | None = None) -> Json:
    """The exit code of a command, and the keys of its report unless that is for people."""
    env = {"KUBECONFIG": str(cluster.admin_kubeconfig)} if cluster else {}
    result = admitctl(*command_line.split(), cwd=RELEASE, env=env, check=False)
    found: set[str] = set()
    if "-o junit" in command_line:
        for element in ElementTree.fromstring(result.stdout).iter():
            found |= {f"{element.tag}@{attribute}" for attribute in element.attrib}
    elif "-o policy-report" in command_line:
        found = set(keys(list(yaml.safe_load_all(result.stdout))))
    elif command_line.startswith("replay -o json"):
        found = set(keys([json.loads(line) for line in result.stdout.splitlines()]))
    elif "-o " in command_line:
        found = set(keys(result.json()))
    return {"code": result.code, "keys": sorted(found)}


def verdicts(settings: str) -> list[Json]:
    """What a settings file makes of some manifests, for a user and for one whom it may exempt."""
    found = []
    files = sorted(RELEASE.glob("manifests/*-*.yaml"))
    for flags in ([], ["--as", "ops"], ["--namespace", "argocd"]):
        given = ("--settings", str(RELEASE / settings), "-o", "json", *flags)
        for result in admitctl("check", *files, *given, check=False).json()["results"]:
            rules = sorted({finding["rule"] for finding in result["findings"]})
            verdict = {key: result[key] for key in ("kind", "name", "allowed", "exemption")}
            found.append(verdict | {"rules": " ".join(rules)})
    return found


def log_keys(folder: Path) -> list[str]:
    """Of a denial, a would-be denial, an exemption, a failed lookup and a refused call."""
    cases = {case.function: case.read() for case in events()}
    exempt = {"exemptions": [{"reason": "old", "namespaces": ["default"]}]}
    found: set[str] = set()
    calls: list[tuple[str, Json, Json | None]] = [
        ("deployment-validate", {}, None),
        ("deployment-validate", {"mode": "warn"}, None),
        ("deployment-validate", exempt, None),
        ("nodemaintenance-validate", {}, None),
        ("deployment-validate", {}, http_event("/nowhere", b"{}", "")),
    ]
    for name, settings, event in calls:
        with Function(name, folder, settings) as function:
            function.invoke(event or cases[name])
            line = function.log_line(webhook=name)
        found |= set(keys(line))
        for directive in line.get("_aws", {}).get("CloudWatchMetrics", []):
            by = f"in {directive['Namespace']} by {directive['Dimensions']}"
            found |= {f"metric {metric['Name']} {by}" for metric in directive["Metrics"]}
    return sorted(found)


def load_violators(cluster: Cluster) -> None:
    """Gives `audit` something to find."""
    cluster.kubectl("create", "-f", RELEASE / "manifests/bad-deployment.yaml")
