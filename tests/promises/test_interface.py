"""What scripts rely on is still there. A later build may offer more."""

import json

import pytest
import yaml

from harness import admitctl
from promises import observe
from promises.observe import stored


@pytest.fixture(scope="module")
def with_violators(cluster):
    observe.load_violators(cluster)
    return cluster


def assert_kept(released, now):
    assert now["code"] == released["code"]
    assert set(released["keys"]) - set(now["keys"]) == set()


@pytest.mark.parametrize("command", stored("options.json"))
def test_flags_with_their_defaults_and_choices(command):
    assert set(stored("options.json")[command]) - set(observe.options(command)) == set()


@pytest.mark.parametrize("line", stored("offline.json"))
def test_exit_codes_and_report_keys(line):
    assert_kept(stored("offline.json")[line], observe.outcome(line))


@pytest.mark.parametrize("line", stored("online.json"))
def test_exit_codes_and_report_keys_with_a_cluster(with_violators, line):
    assert_kept(stored("online.json")[line], observe.outcome(line, with_violators))


def test_the_log_lines_keys_and_metrics(tmp_path):
    assert set(stored("log.json")["keys"]) - set(observe.log_keys(tmp_path)) == set()


def test_the_webhooks_names_and_paths():
    def addresses(configurations):
        return {
            json.dumps([each["kind"], each["metadata"]["name"], hook["name"], hook["clientConfig"]])
            for each in configurations
            for hook in each.get("webhooks", [])
        }

    printed = yaml.safe_load_all(admitctl("manifests", "--url", observe.URL).stdout)
    assert addresses(printed) == addresses(stored("registered.json")["items"])
