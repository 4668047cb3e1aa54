# For clusters without the medik8s Node Maintenance Operator, which brings its own definition.
# Do not apply this over that one. No controller comes with it, so no node is drained.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemaintenances.nodemaintenance.medik8s.io
  labels:
    app.kubernetes.io/name: lambda-admission
spec:
  group: nodemaintenance.medik8s.io
  scope: Cluster
  names:
    kind: NodeMaintenance
    listKind: NodeMaintenanceList
    plural: nodemaintenances
    singular: nodemaintenance
    shortNames: [nm]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Node, type: string, jsonPath: .spec.nodeName}
        - {name: Reason, type: string, jsonPath: .spec.reason}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A request to cordon and drain one node.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [nodeName]
              properties:
                nodeName:
                  description: The node to take out of service. It cannot be changed.
                  type: string
                reason:
                  description: Why, for whoever finds the node cordoned.
                  type: string
            status:
              description: Written by the operator.
              type: object
              x-kubernetes-preserve-unknown-fields: true
