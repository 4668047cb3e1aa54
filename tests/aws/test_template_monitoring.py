"""The template's alarms, canaries, dashboard and logs."""

import json
import re

from aws.cloudformation import EVERYTHING, FUNCTIONS, logical_id
from aws.registrations import LOOKUPS
from aws.stacks import DOMAIN, rust_source, stack
from harness import BACKGROUND

TOPIC = "arn:aws:sns:eu-west-1:123456789012:on-call"


def watched_metrics(alarm):
    metrics = [it["MetricStat"]["Metric"] for it in alarm.get("Metrics", []) if "MetricStat" in it]
    return metrics or [alarm]


def test_alarms_watch_failures_and_not_denials():
    alarms = stack(AlarmTopicArn=TOPIC).of_type("AWS::CloudWatch::Alarm").values()
    assert all(alarm["AlarmActions"] == [TOPIC] for alarm in alarms)
    assert not any("AlarmActions" in a for a in stack().of_type("AWS::CloudWatch::Alarm").values())
    watched = {
        (metric["Namespace"], metric["MetricName"], dimension["Value"])
        for alarm in alarms
        for metric in watched_metrics(alarm)
        for dimension in metric["Dimensions"]
    }
    ours = stack().environment(LOOKUPS)["ADMISSION_METRICS_NAMESPACE"]
    assert watched == {
        *(("AWS/ApiGateway", name, "<Api>") for name in ("4xx", "5xx", "Latency")),
        *(
            ("AWS/Lambda", m, f"<{logical_id(f)}>")
            for f in FUNCTIONS
            for m in ("Errors", "Throttles")
        ),
        *((ours, "Panics", function) for function in FUNCTIONS),
        (ours, "LookupFailures", LOOKUPS),
        (ours, "LookupFailures", BACKGROUND),
        (ours, "HeldDeletions", BACKGROUND),
        (
            "AWS/SQS",
            "ApproximateNumberOfMessagesVisible",
            "<PolicyBackgroundDeadLetters.QueueName>",
        ),
    }


def test_a_canary_rolls_back_on_the_functions_own_alarms():
    assert stack().of_type("AWS::CodeDeploy::DeploymentGroup") == {}
    made = stack(Canary="true", CanaryType="Linear10PercentEvery1Minute")
    for function in FUNCTIONS:
        name = logical_id(function)
        group = made.properties(f"{name}DeploymentGroup")
        alarms = [alarm["Name"] for alarm in group["AlarmConfiguration"]["Alarms"]]
        assert alarms == [f"<{name}ErrorsAlarm>"] + ["<LookupFailuresAlarm>"] * (
            function == LOOKUPS
        )
        assert "DEPLOYMENT_STOP_ON_ALARM" in group["AutoRollbackConfiguration"]["Events"]
        assert (
            group["DeploymentConfigName"] == "CodeDeployDefault.LambdaLinear10PercentEvery1Minute"
        )
        assert "CodeDeployLambdaAliasUpdate" in made.resources[f"{name}Aliaslive"]["UpdatePolicy"]


def test_the_canary_of_each_function_that_reads_the_cluster_watches_its_failed_lookups():
    made = stack(**EVERYTHING)
    readers = [it for it in FUNCTIONS if "EKS_CLUSTER_NAME" in made.environment(it)]
    # Its failed lookups are hints that SQS refused, whatever its version.
    readers.remove(BACKGROUND)
    assert len(readers) == 3
    for function in readers:
        group = made.properties(f"{logical_id(function)}DeploymentGroup")
        watched = [
            (metric["MetricName"], metric["Dimensions"][0]["Value"])
            for alarm in group["AlarmConfiguration"]["Alarms"]
            for metric in watched_metrics(made.properties(alarm["Name"].strip("<>")))
        ]
        assert ("LookupFailures", function) in watched


def test_the_dashboard_and_the_queries_use_what_the_functions_log():
    source = rust_source("crates/runtime/src")
    widgets = json.loads(stack().properties("Dashboard")["DashboardBody"])["widgets"]
    searches = " ".join(
        line[0]["expression"]
        for widget in widgets
        for line in widget["properties"]["metrics"]
        if isinstance(line[0], dict)
    )
    metrics = re.findall(r'"lambda-admission/lambda-admission",\S+ MetricName="(\w+)"', searches)
    assert len(metrics) == 7
    queries = stack().of_type("AWS::Logs::QueryDefinition").values()
    lists = re.findall(r"(?:display|by) (.*)", "".join(query["QueryString"] for query in queries))
    fields = {field for names in lists for field in names.split(", ")} - {"@timestamp", "failed"}
    assert {"user", "cause", "exemption"} <= fields
    assert [name for name in [*metrics, *fields] if not re.search(rf"\b{name}\b", source)] == []


def test_the_access_log_has_no_path_and_routes_are_throttled():
    stage = stack().properties("ApiApiGatewayDefaultStage")
    assert set(json.loads(stage["AccessLogSettings"]["Format"]).values()) == {
        "$context.requestTime",
        "$context.requestId",
        "$context.identity.sourceIp",
        "$context.routeKey",
        "$context.status",
        "$context.responseLatency",
        "$context.error.responseType",
        "$context.integrationErrorMessage",
    }
    group = stage["AccessLogSettings"]["DestinationArn"].strip("<>").removesuffix(".Arn")
    assert stack().properties(group)["LogGroupName"].startswith("/aws/vendedlogs/")
    limits = {name: int(limit) for name, limit in stage["DefaultRouteSettings"].items()}
    assert limits == {"ThrottlingRateLimit": 1000, "ThrottlingBurstLimit": 1000}


def test_logs_expire_and_deleting_the_stack_keeps_nothing():
    made = stack(LogRetentionDays="7", EksClusterName="prod", KubeconfigSecret="create", **DOMAIN)
    groups = made.of_type("AWS::Logs::LogGroup").values()
    assert [int(group["RetentionInDays"]) for group in groups] == [7, 7, 7]
    assert [name for name, r in made.resources.items() if r.get("DeletionPolicy") == "Retain"] == []
