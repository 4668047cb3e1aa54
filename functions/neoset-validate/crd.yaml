# The schema checks types, required fields and minimums, and holds while the webhooks are off.
# Defaults, caps and rules across fields are the webhooks'. No controller comes with it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: neosets.apps.neo.io
  labels:
    app.kubernetes.io/name: lambda-admission
spec:
  group: apps.neo.io
  scope: Namespaced
  names:
    kind: NeoSet
    listKind: NeoSetList
    plural: neosets
    singular: neoset
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.labelSelector
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Updated, type: integer, jsonPath: .status.updatedReplicas}
        - {name: Strategy, type: string, jsonPath: .spec.updateStrategy.type}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A StatefulSet-like workload that updates its pods in place.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [selector, template]
              properties:
                replicas:
                  description: How many pods to run. The default is 1.
                  type: integer
                  format: int32
                  minimum: 0
                selector:
                  description: Which pods belong to the set. It cannot be changed.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator:
                            type: string
                            enum: [In, NotIn, Exists, DoesNotExist]
                          values:
                            type: array
                            items: {type: string}
                template:
                  description: A PodTemplateSpec. Fields not listed here are kept as they are.
                  type: object
                  required: [spec]
                  properties:
                    metadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        labels:
                          type: object
                          additionalProperties: {type: string}
                        annotations:
                          type: object
                          additionalProperties: {type: string}
                    spec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required: [containers]
                      properties:
                        containers:
                          type: array
                          minItems: 1
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            required: [name]
                            properties:
                              name: {type: string}
                              image: {type: string}
                        initContainers:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            required: [name]
                            properties:
                              name: {type: string}
                              image: {type: string}
                volumeClaimTemplates:
                  description: PersistentVolumeClaims, one of each per pod. They cannot be changed.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      metadata:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: {type: string}
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                revisionHistoryLimit:
                  description: How many old revisions to keep. The default is 10.
                  type: integer
                  format: int32
                  minimum: 0
                updateStrategy:
                  type: object
                  properties:
                    type:
                      description: How pods are replaced. The default is InPlace.
                      type: string
                    maxUnavailable:
                      description: A count, or a percentage such as "25%". The default is 1.
                      x-kubernetes-int-or-string: true
                    partition:
                      description: Pods with a lower ordinal keep the old revision. The default is 0.
                      type: integer
                      format: int32
                      minimum: 0
                    inPlaceUpdateStrategy:
                      type: object
                      properties:
                        readiness:
                          description: What shows that an updated pod is back. The default is Probe.
                          type: string
                          enum: [Probe, Ready]
                        readinessTimeoutSeconds:
                          description: How long to wait for that. The default is 300.
                          type: integer
                          format: int32
                          minimum: 0
            status:
              description: Written by the controller.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                replicas: {type: integer, format: int32, minimum: 0}
                updatedReplicas: {type: integer, format: int32, minimum: 0}
                labelSelector:
                  description: The selector as text, for autoscalers.
                  type: string
