apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: uniqueannotation
spec:
  crd:
    spec:
      names:
        kind: UniqueAnnotation
      validation:
        openAPIV3Schema:
          type: object
          properties:
            key: {type: string, default: example.com/hostname}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package uniqueannotation

        violation[{"msg": msg}] {
          own := input.review.object.metadata
          value := own.annotations[input.parameters.key]
          other := data.inventory.namespace[namespace].v1.Service[name]
          [namespace, name] != [own.namespace, own.name]
          other.metadata.annotations[input.parameters.key] == value
          msg := sprintf("%v is taken by %v/%v", [value, namespace, name])
        }
