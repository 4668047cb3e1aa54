# It has both CEL and Rego. The CEL is used, and runs in the API server.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: trustedimages
spec:
  crd:
    spec:
      names:
        kind: TrustedImages
      validation:
        openAPIV3Schema:
          type: object
          required: [prefixes]
          properties:
            prefixes:
              type: array
              items: {type: string}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: K8sNativeValidation
          source:
            variables:
              - name: untrusted
                expression: >-
                  (variables.anyObject.spec.containers
                  + variables.anyObject.spec.?initContainers.orValue([])
                  + variables.anyObject.spec.?ephemeralContainers.orValue([]))
                  .filter(c, !variables.params.prefixes.exists(p, c.image.startsWith(p)))
                  .map(c, c.image)
            validations:
              - expression: size(variables.untrusted) == 0
                messageExpression: "'untrusted images: ' + variables.untrusted.join(', ')"
        - engine: Rego
          source:
            version: v1
            rego: |
              package trustedimages

              untrusted := [container.image |
                some list in ["containers", "initContainers", "ephemeralContainers"]
                some container in input.review.object.spec[list]
                not strings.any_prefix_match(container.image, input.parameters.prefixes)
              ]

              violation contains {"msg": sprintf("untrusted images: %v", [concat(", ", untrusted)])} if {
                count(untrusted) > 0
              }
