apiVersion: test.gatekeeper.sh/v1alpha1
kind: Suite
tests:
  - name: trusted-images
    template: ../trusted-images/template.yaml
    constraint: ../trusted-images/constraint.yaml
    expansion: ../expansion.yaml
    cases:
      - name: a-deployment-with-a-public-image
        object: deployment.yaml
        assertions:
          - {violations: 1, message: "Implied by deployments.*busybox"}
  - name: unique-hostname
    template: ../unique-hostname/template.yaml
    constraint: ../unique-hostname/constraint.yaml
    cases:
      - name: the-first-to-ask
        object: service.yaml
        inventory: [service.yaml]
        assertions:
          - violations: no
      - name: the-second-to-ask
        object: service.yaml
        inventory: [other-service.yaml]
        assertions:
          - {violations: yes, message: taken by lab/copy}
