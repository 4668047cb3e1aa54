//! Policy files as teams have them, and what admitctl makes of many policies.

use serde_json::{Value, json};

use crate::command::Folder;
use crate::objects::{Documents, documents, pod, yaml};
use crate::policies::vap;

/// As `kubectl get clusterpolicies -o yaml` prints it.
const FROM_KUBECTL: &str = r#"
apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"rules":[{"validate":{"message":"{{ old }}"}}]}}'
      policies.kyverno.io/title: Name an owner
      policies.kyverno.io/description: |
        Someone must answer
        for each Pod.
    creationTimestamp: "2025-06-02T15:09:14Z"
    generation: 1
    managedFields: [{manager: kubectl, fieldsV1: {"f:spec": {".": {}}}}]
    name: owner
    resourceVersion: "5371"
    uid: 743875c2-5128-433f-a2e0-ed53fc4fb0d4
  spec:
    admission: true
    background: true
    emitWarning: false
    rules:
    - exclude: {resources: {}}
      generate: {clone: {}, cloneList: {}}
      match: {any: [{resources: {kinds: [Pod]}}], resources: {}}
      mutate: {}
      name: label
      skipBackgroundRequests: true
      validate:
        allowExistingViolations: true
        pattern: {metadata: {labels: {owner: "?*"}}}
    validationFailureAction: enforce
  status:
    autogen: {rules: [{name: autogen-label}]}
    conditions: [{reason: Succeeded, status: "True", type: Ready}]
    rulecount: {generate: 0, mutate: 0, validate: 1, verifyimages: 0}
"#;

/// As `helm template` prints it, after kustomize has given every object a namespace.
const FROM_HELM: &str = r#"
---
# Source: guardrails/templates/disabled.yaml
---
# Source: guardrails/templates/rbac.yaml
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}, rules: null}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: team, namespace: kyverno, annotations: null, labels: null, creationTimestamp: null}
spec:
  validationFailureActionOverrides: []
  rules:
    - name: label
      match: {resources: {kinds: [Pod], namespaces: null}}
      exclude: null
      preconditions: {}
      validate: {pattern: {metadata: {labels: {team: "?*"}}}}
status: {}
---
apiVersion: templates.gatekeeper.sh/v1beta1
kind: ConstraintTemplate
metadata: {name: nothing, namespace: kyverno, creationTimestamp: null}
spec:
  crd: {spec: {names: {kind: Nothing, plural: nothing, listKind: NothingList}, validation: {legacySchema: true}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: &rego "package nothing\nviolation[{\"msg\": \"never\"}] { false }"
      code: [{engine: Rego, source: {rego: *rego}}]
status: {byPod: [{id: audit}], created: true}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Nothing
metadata: {name: nothing, namespace: kyverno}
spec: {match: {kinds: [{apiGroups: [""], kinds: [Pod]}], excludedNamespaces: null}, parameters: null}
"#;

#[test]
fn what_kubectl_helm_and_kustomize_print_loads_among_unrelated_files() {
    let folder = Folder::new()
        .with("p/stored.yaml", FROM_KUBECTL)
        .with("p/rendered.yaml", FROM_HELM)
        .with("p/kustomization.yaml", "resources: [rendered.yaml]")
        .with(
            "p/patch.yaml",
            "- {op: replace, path: /spec/background, value: false}",
        )
        .with(
            "p/Chart.yaml",
            "{apiVersion: v2, name: guardrails, version: 1.0.0}",
        )
        .with(
            "p/flux.yaml",
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}",
        )
        .with(
            "p/others.yaml",
            documents![
                yaml("{apiVersion: skaffold/v4beta6, kind: Config, metadata: {name: a}}"),
                yaml("{apiVersion: v1, kind: Config, clusters: []}"),
                yaml("{apiVersion: policy.example.com/v1, kind: PolicyException, metadata: {name: a}, spec: {}}"),
            ],
        )
        .with(
            "p/iam.yaml",
            "{apiVersion: iam.aws.upbound.io/v1beta1, kind: Policy, metadata: {name: a}}",
        );
    folder
        .run("policies --policies p")
        .exits(0)
        .stderr_has("3 policies loaded");
}

#[test]
fn what_older_releases_of_kyverno_accepted_loads() {
    let policy = "
        apiVersion: kyverno.io/v1
        kind: ClusterPolicy
        metadata: {name: old}
        spec:
          generateExisting: false
          generateExistingOnPolicyUpdate: false
          rules:
            - name: all
              match: {resources: {kinds: [Pod]}}
              exclude: {any: [{resources: {namespaces: [a]}}], subjects: [{kind: User, name: ann}]}
              validate: {failureAction: Enforce, deny: {}}";
    let exception = "{apiVersion: kyverno.io/v2alpha1, kind: PolicyException, metadata: {name: e},
        spec: {exceptions: [{policyName: old, ruleNames: [all]}], match: {resources: {names: [other]}}}}";
    let folder = Folder::new()
        .with("p/old.yaml", policy)
        .with("p/e.yaml", exception)
        .with("o.yaml", pod());
    folder
        .run("check o.yaml --policies p --as ann")
        .exits(1)
        .stderr_has("have no effect, here as in Kyverno");
}

#[test]
fn one_run_reports_every_problem() {
    let folder = Folder::new()
        .with("p/a.yaml", "kind: [")
        .with(
            "p/b.yaml",
            "{apiVersion: v1, kind: Configmap, metadata: {name: b}}",
        )
        .with("p/c.yaml", FROM_KUBECTL.replace("enforce", "block"))
        .with(
            "p/d.yaml",
            FROM_HELM.replace("{ false }", "{ http.send({}) }"),
        )
        .with("p/e.yaml", vap("e", &["1 +"]));
    let refused = folder.run("policies --policies p").exits(2);
    for file in ["a", "b", "c", "d", "e"] {
        refused.clone().stderr_has(&format!("p/{file}.yaml:"));
    }
}

#[test]
fn one_run_reports_every_problem_of_one_policy() {
    let classic = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: a}, spec: {
        backgrund: true, validationFailureAction: Block, rules: [
          {name: one, match: {resources: {knds: [Pod]}}, validate: {patern: {}}},
          {name: two, match: {resources: {kinds: [Pod]}}, validate: {pattern: {a: '{{ nmae }}'}}}]}}";
    let mut in_cel = vap("b", &["1 +"]);
    in_cel.policy["spec"]["failurePolcy"] = "Fail".into();
    let constraint = FROM_HELM.replace(
        "excludedNamespaces: null",
        "namespaces: a, scope: Everywhere",
    );
    let refused = Folder::new()
        .with("p/a.yaml", yaml(classic))
        .with("p/b.yaml", in_cel)
        .with("p/c.yaml", constraint)
        .run("policies --policies p")
        .exits(2);
    let paths = [
        "spec.backgrund",
        "spec.validationFailureAction",
        "spec.rules[0].match.resources.knds",
        "spec.rules[0].validate.patern",
        "spec.rules[1].validate.pattern.a",
        "spec.failurePolcy",
        "spec.validations[0].expression",
        "spec.match.namespaces",
        "spec.match.scope",
    ];
    for path in paths {
        refused.clone().stderr_has(&format!(": {path}: "));
    }
    assert_eq!(
        refused.stderr.matches(".yaml:").count(),
        paths.len(),
        "{refused:#?}"
    );
}

#[test]
fn what_helm_kustomize_or_flux_would_change_is_named() {
    let run = |files: &[(&str, &str)]| {
        let folder = Folder::new().with("p/owner.yaml", FROM_KUBECTL);
        files
            .iter()
            .for_each(|(name, text)| folder.write(&format!("p/{name}"), text));
        folder.run("policies --policies p")
    };
    for (kustomization, warning) in [
        (
            "{resources: [owner.yaml], patches: [{path: enforce.yaml}]}",
            "`patches` is not applied",
        ),
        (
            "resources: [owner.yaml, 'https://example.com/a.yaml']",
            "remote resources are not fetched",
        ),
        (
            "resources: []",
            "ClusterPolicy \"owner\": kind: it is loaded, though no kustomization lists it",
        ),
    ] {
        let kustomization = format!("---\n{kustomization}");
        run(&[("kustomization.yaml", &kustomization)])
            .exits(0)
            .stderr_has(warning);
    }
    run(&[(
        "kustomization.yaml",
        "resources: [./owner.yaml]\npatches: []",
    )])
    .exits(0)
    .lacks("warning");

    run(&[
        ("Chart.yaml", "name: a"),
        ("templates/a.yaml", "{{- if .Values.a }}"),
    ])
    .exits(2)
    .stderr_has("p/Chart.yaml:1: a chart is not rendered");

    let of_flux = FROM_KUBECTL.replace("?*", "*.${DOMAIN}");
    run(&[("owner.yaml", &of_flux)])
        .exits(0)
        .stderr_has(r#""${DOMAIN}" is taken as text"#);
    let disabled = "annotations:\n      kustomize.toolkit.fluxcd.io/substitute: disabled";
    for text in [
        of_flux.replace("annotations:", disabled),
        of_flux.replace("DOMAIN", "1"),
    ] {
        run(&[("owner.yaml", &text)]).exits(0).lacks("warning");
    }
}

#[test]
fn check_shows_a_failing_policys_title_and_its_description_once() {
    let folder = Folder::new()
        .with("p.yaml", FROM_KUBECTL)
        .with("o.yaml", documents![pod(), pod()]);
    let text = folder.run("check o.yaml --policies p.yaml").exits(1).stdout;
    assert_eq!(text.matches("title:  Name an owner\n").count(), 2, "{text}");
    assert_eq!(
        text.matches("about:  Someone must answer for each Pod.\n")
            .count(),
        1
    );

    let findings = folder
        .run("check o.yaml --policies p.yaml -o json")
        .results("findings");
    assert_eq!(
        findings[1][0]["policy"]["description"],
        "Someone must answer for each Pod."
    );
}

#[test]
fn manifests_have_sync_waves_and_do_not_depend_on_the_files_names() {
    let crd = yaml(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: limits.example.com},
          spec: {group: example.com, scope: Cluster, names: {kind: Limit, plural: limits}, versions: [{name: v1, served: true}]}}",
    );
    // Too large to be written into the policy.
    let limit = json!({"apiVersion": "example.com/v1", "kind": "Limit", "metadata": {"name": "all"}, "text": "x".repeat(200_000)});
    let mut policy = vap("limited", &["params.text != '${HOME}'"])
        .bind("paramRef: {name: all, parameterNotFoundAction: Deny}");
    policy.policy["spec"]["paramKind"] = yaml("{apiVersion: example.com/v1, kind: Limit}");
    let print = |names: [&str; 3]| {
        let folder = Folder::new()
            .with(names[0], crd.clone())
            .with(names[1], limit.clone())
            .with(names[2], policy.clone());
        folder
            .run("manifests --policies . --webhook policy-validate")
            .exits(0)
    };

    let printed = print(["a.yaml", "b.yaml", "c.yaml"]);
    assert_eq!(printed.stdout, print(["z.yaml", "y.yaml", "x.yaml"]).stdout);
    let annotations = |key: &str| {
        Value::from_iter(
            printed
                .yaml()
                .iter()
                .map(|it| it["metadata"]["annotations"][key].clone()),
        )
    };
    assert_eq!(
        annotations("argocd.argoproj.io/sync-wave"),
        json!(["-2", "-1", "0", "1"])
    );
    assert_eq!(
        annotations("kustomize.toolkit.fluxcd.io/substitute"),
        json!([null, null, "disabled", null])
    );
}
