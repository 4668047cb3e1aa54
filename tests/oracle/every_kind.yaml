# Valid objects of every kind that a policy can be for, written as tersely as people write them.
apiVersion: v1
kind: Pod
metadata: {generateName: web-, labels: {empty: null}, annotations: {}}
spec:
  serviceAccount: web
  hostNetwork: false
  hostUsers: false
  nodeSelector: {}
  subdomain: ""
  initContainers: [{name: init, image: "registry:5000/busybox", args: [null], command: []}]
  containers:
    - name: web
      image: nginx:1.27
      ports: [{containerPort: 80, hostPort: 0}]
      resources: {requests: {cpu: 0.5}, limits: {cpu: 1, memory: 1024Mi}}
      readinessProbe: {httpGet: {port: 80}, timeoutSeconds: 0}
      livenessProbe: {grpc: {port: 81}}
      securityContext: {privileged: false, runAsUser: 0, capabilities: {add: []}}
      env:
        - {name: EMPTY, value: ""}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
  volumes:
    - {name: scratch}
    - {name: memory, emptyDir: {sizeLimit: 0.5Gi}}
    - {name: host, hostPath: {path: /var/log}}
    - {name: ceph, rbd: {monitors: [m], image: i}}
    - {name: secret, secret: {secretName: s}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: t}}]}}
    - name: claim
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1073741824}}}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: on-host}
spec:
  hostNetwork: true
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]
  containers:
    - {name: web, image: nginx, ports: [{containerPort: 80}], resources: {limits: {cpu: 0.0001, memory: 1G}}}
---
apiVersion: v1
kind: Pod
metadata: {name: sized-as-a-whole}
spec:
  tolerations: [{operator: Exists}]
  resources: {limits: {cpu: 2, memory: 1Gi}}
  containers:
    - {name: a, image: nginx, resources: {requests: {cpu: 100m}}}
    - {name: b, image: nginx, resources: {requests: {cpu: 200m}}}
---
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: &workload
      selector: {matchLabels: {app: web}}
      template: &template
        metadata: {labels: {app: web}}
        spec: {containers: [{name: web, image: "nginx:latest", resources: {limits: {cpu: 1}}}]}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: recreate}, spec: {<<: *workload, replicas: 0, paused: false, strategy: {type: Recreate}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: surge}, spec: {<<: *workload, strategy: {rollingUpdate: {maxUnavailable: 0}}}}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: web}, spec: *workload}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: manual}, spec: {<<: *workload, updateStrategy: {type: OnDelete}}}
  - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: *workload}
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: *workload}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: with-claims}
    spec:
      <<: *workload
      updateStrategy: {type: RollingUpdate}
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: &claim {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1024Mi}}}
  - {apiVersion: v1, kind: ReplicationController, metadata: {name: web}, spec: {template: *template}}
  - {apiVersion: v1, kind: PodTemplate, metadata: {name: web}, template: *template}
  - {apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: web}, data: {spec: {a: ""}}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: once}
    spec: &job
      template: {spec: {restartPolicy: Never, containers: [{name: once, image: busybox}]}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: indexed, labels: {team: shop}}
    spec:
      <<: *job
      parallelism: 2
      completions: 4
      completionMode: Indexed
      backoffLimitPerIndex: 1
      podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: labelled-template}
    spec: {template: {metadata: {labels: {app: once}}, spec: {restartPolicy: Never, containers: [{name: once, image: busybox}]}}}
  - {apiVersion: batch/v1, kind: CronJob, metadata: {name: often}, spec: {schedule: "* * * * *", jobTemplate: {spec: *job}}}

  - {apiVersion: v1, kind: Service, metadata: {name: inside}, spec: {ports: [{port: 80}], selector: {app: ""}}}
  - {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, selector: {app: web}}}
  - {apiVersion: v1, kind: Service, metadata: {name: bare}, spec: {clusterIP: None}}
  - {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: example.com}}
  - {apiVersion: v1, kind: Service, metadata: {name: on-nodes}, spec: {type: NodePort, sessionAffinity: ClientIP, ports: [{port: 80, targetPort: 0}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: outside}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80, targetPort: http}]}}
  - {apiVersion: v1, kind: Endpoints, metadata: {name: web}, subsets: [{addresses: [{ip: 10.1.0.1}], ports: [{port: 80}]}]}
  - {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: web}, addressType: IPv4, endpoints: [{addresses: [10.1.0.1]}], ports: [{port: 80}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: web}
    spec: {tls: [], rules: [{host: "", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
  - {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: web}, spec: {controller: example.com/web, parameters: {kind: Settings, name: web}}}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: nothing}, spec: {ingress: [], egress: []}}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: dns}, spec: {podSelector: {}, ingress: [{}], egress: [{ports: [{port: 53}]}]}}
  - {apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 10.9.0.1}, spec: {parentRef: {resource: services, name: web}}}
  - {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: more}, spec: {cidrs: [10.9.0.0/24]}}

  - {apiVersion: v1, kind: Secret, metadata: {name: both}, data: {a: "b2\nxk", b: b2xk}, stringData: {b: né, c: ""}}
  - {apiVersion: v1, kind: Secret, metadata: {name: empty}, data: {}, type: ""}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: "", b: null}, binaryData: {}, immutable: false}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: kube-system}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}, secrets: [], automountServiceAccountToken: false}
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {cpu: 4, pods: 1000, requests.memory: 0.5Gi}}}
  - {apiVersion: v1, kind: LimitRange, metadata: {name: range}, spec: {limits: [{type: Container, max: {cpu: 2}, min: {cpu: 0.1, memory: 1Mi}}, {type: Pod, max: {cpu: 4}}]}}
  - {apiVersion: v1, kind: Node, metadata: {name: worker}, spec: {podCIDR: 10.1.0.0/24, unschedulable: false}, status: {capacity: {cpu: 4}}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: *claim}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: copy}, spec: {<<: *claim, dataSource: {kind: PersistentVolumeClaim, name: data}}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1000000000}, hostPath: {path: /data}}}
  - {apiVersion: v1, kind: Event, metadata: {name: seen}, involvedObject: {kind: Pod, namespace: default, name: web}, count: 0}
  - {apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: noted}, eventTime: "2030-01-01T00:00:00.000000Z", type: Normal, reason: r, action: a, reportingController: example.com/c, reportingInstance: i, regarding: {namespace: default}}
  - {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}, spec: {holderIdentity: "", leaseTransitions: 0, renewTime: "2030-01-01T02:00:00.000000+02:00"}}

  - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "example:none"}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: readers}
    roleRef: {kind: Role, name: reader}
    subjects: [{kind: Group, name: developers}, {kind: User, name: ann, apiGroup: ""}, {kind: ServiceAccount, name: web, apiGroup: ""}]
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: nobody}, roleRef: {kind: ClusterRole, name: view}, subjects: []}
  - {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: ann}, spec: {signerName: example.com/signer, usages: [client auth], request: filled in by the test}}

  - {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: old}, spec: &scaled {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
  - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: plain}, spec: *scaled}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: tuned}
    spec:
      <<: *scaled
      behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
      metrics: [{type: Pods, pods: {metric: {name: calls}, target: {type: AverageValue, averageValue: 1000}}}]
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {matchLabels: {}}}}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, globalDefault: false}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: sandbox, overhead: {podFixed: {cpu: 0.25}}}
  - {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: jobs}, spec: {priorityLevelConfiguration: {name: jobs}}}
  - {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: jobs}, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}

  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com/disk, parameters: {}}
  - {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disk.example.com}, spec: {}}
  - {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: worker}, spec: {drivers: [{name: disk.example.com, nodeID: worker}]}}
  - {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: free}, storageClassName: fast, capacity: 1000000}
  - {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: data}, spec: {attacher: disk.example.com, nodeName: worker, source: {persistentVolumeName: data}}}
  - {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: quick}, driverName: disk.example.com, parameters: {iops: "500"}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: gpus}
    spec: &devices
      devices: {requests: [{name: one, exactly: {deviceClassName: gpu}}, {name: all, exactly: {deviceClassName: gpu, allocationMode: All}}]}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpus}, spec: {spec: *devices}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: worker}, spec: {driver: gpu.example.com, nodeName: worker, pool: {name: worker, resourceSliceCount: 1}, devices: [{name: first, capacity: {memory: {value: 1024Mi}}}]}}

  - {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.com}, spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: default, name: metrics}}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: mice.zoo.example}
    spec:
      group: zoo.example
      scope: Cluster
      preserveUnknownFields: false
      names: {kind: Mouse, plural: mice}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, nullable: false, required: []}}}]
