# What stands between `# begin` and `# end` comes from infra/aws/function.yaml.jinja.
AWSTemplateFormatVersion: "2010-09-09"
# LanguageExtensions must come first. It puts the parameters' values in place before SAM hashes a
# function's properties, so that a change of settings alone publishes a new version.
Transform:
  - AWS::LanguageExtensions
  - AWS::Serverless-2016-10-31
Description: lambda-admission - Kubernetes admission webhooks, one Lambda function each

Metadata:
  cfn-lint:
    config:
      # CloudFormation takes no YAML merges, but the SAM CLI expands them before it uploads.
      ignore_checks: [W1100, W1101]

Parameters:
  # begin parameters
  NodemaintenanceValidateEnabled:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Whether this function is installed. Unregister its webhook before turning it off.
  NodemaintenanceValidateSettings:
    Type: String
    Default: "{}"
    Description: This function's ADMISSION_SETTINGS, as JSON. admitctl sets "bundled" for a bundle.
  NeosetMutateEnabled:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Whether this function is installed. Unregister its webhook before turning it off.
  NeosetMutateSettings:
    Type: String
    Default: "{}"
    Description: This function's ADMISSION_SETTINGS, as JSON. admitctl sets "bundled" for a bundle.
  NeosetValidateEnabled:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Whether this function is installed. Unregister its webhook before turning it off.
  NeosetValidateSettings:
    Type: String
    Default: "{}"
    Description: This function's ADMISSION_SETTINGS, as JSON. admitctl sets "bundled" for a bundle.
  DeploymentMutateEnabled:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Whether this function is installed. Unregister its webhook before turning it off.
  DeploymentMutateSettings:
    Type: String
    Default: "{}"
    Description: This function's ADMISSION_SETTINGS, as JSON. admitctl sets "bundled" for a bundle.
  DeploymentValidateEnabled:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Whether this function is installed. Unregister its webhook before turning it off.
  DeploymentValidateSettings:
    Type: String
    Default: "{}"
    Description: This function's ADMISSION_SETTINGS, as JSON. admitctl sets "bundled" for a bundle.
  PolicyMutateEnabled:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
    Description: Whether this function is installed. Unregister its webhook before turning it off.
  PolicyMutateSettings:
    Type: String
    Default: "{}"
    Description: This function's ADMISSION_SETTINGS, as JSON. admitctl sets "bundled" for a bundle.
  PolicyMutateLooksUp:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
    Description: Whether one of its policies reads the cluster. admitctl sets it.
  PolicyValidateEnabled:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
    Description: Whether this function is installed. Unregister its webhook before turning it off.
  PolicyValidateSettings:
    Type: String
    Default: "{}"
    Description: This function's ADMISSION_SETTINGS, as JSON. admitctl sets "bundled" for a bundle.
  PolicyValidateLooksUp:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
    Description: Whether one of its policies reads the cluster. admitctl sets it.
  # end parameters

  DomainName:
    Type: String
    Default: ""
    Description: A name for the endpoint. It turns the HTTP API's own address off.
  HostedZoneId:
    Type: String
    Default: ""
    Description: The public Route 53 zone for DomainName's records and its certificate's validation.
  CertificateArn:
    Type: String
    Default: ""
    Description: An existing ACM certificate for DomainName, in this region. Empty makes one.
  UsePathSecret:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: Whether a URL must end in a generated secret. Without it, anyone can call.
  PathSecretVersion:
    Type: String
    AllowedPattern: "[A-Za-z0-9-]*"
    Default: ""
    Description: The version id of the path secret to register. Empty means AWSCURRENT.
  PreviousPathSecretVersion:
    Type: String
    AllowedPattern: "[A-Za-z0-9-]*"
    Default: ""
    Description: During a rotation, the version id of the secret that is still accepted too.
  ThrottleRate:
    Type: Number
    MinValue: 1
    Default: 1000
    Description: Requests per second on each route.
  ThrottleBurst:
    Type: Number
    MinValue: 1
    Default: 1000
    Description: Requests in one burst on each route.

  ClusterId:
    Type: String
    Default: ""
    Description: The UID of kube-system. With it, admitctl refuses to pair the stack with another cluster.
  EksClusterName:
    Type: String
    Default: ""
    Description: The EKS cluster, in this region, that the lookups read.
  EksRoleArn:
    Type: String
    Default: ""
    Description: An existing role for it to assume. Empty makes one, with its access entry.
  EksExternalId:
    Type: String
    Default: ""
    Description: The external id that the role's trust policy asks for.
  EksEndpoint:
    Type: String
    Default: ""
    Description: The API server's URL. With EksCaData, it saves the call to DescribeCluster.
  EksCaData:
    Type: String
    Default: ""
    Description: The cluster's CA bundle, as base64 of PEM.
  KubeconfigSecret:
    Type: String
    AllowedPattern: "|create|arn:[a-z-]+:secretsmanager:[^*?]+"
    Default: ""
    Description: The full ARN of a secret that holds a kubeconfig, or "create" for an empty one.
  KubeconfigDigest:
    Type: String
    AllowedPattern: "[A-Za-z0-9_-]*"
    Default: ""
    Description: Any new value publishes a version, which reads the kubeconfig again. admitctl sets it.
  SubnetIds:
    Type: String
    Default: ""
    Description: Comma-separated subnets for the functions that read the cluster, to reach a private endpoint.
  SecurityGroupIds:
    Type: String
    Default: ""
    Description: Comma-separated security groups to go with SubnetIds.

  Architecture:
    Type: String
    AllowedValues: [x86_64, arm64]
    Default: x86_64
    Description: Give the same value to `sam build`.
  MemorySize:
    Type: Number
    MinValue: 128
    MaxValue: 10240
    Default: 256
    Description: Each function's memory in MB, which also sets its share of a CPU.
  ReservedConcurrency:
    Type: Number
    MinValue: 0
    Default: 0
    Description: Concurrency set aside for each function, and its ceiling. 0 reserves nothing.
  ProvisionedConcurrency:
    Type: Number
    MinValue: 0
    Default: 0
    Description: Instances of each function that are kept warm.
  Canary:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
    Description: Whether CodeDeploy shifts traffic to a new version by steps, and back on an alarm.
  CanaryType:
    Type: String
    AllowedValues:
      - Canary10Percent5Minutes
      - Canary10Percent15Minutes
      - Canary10Percent30Minutes
      - Linear10PercentEvery1Minute
    Default: Canary10Percent5Minutes
    Description: The canary's steps.

  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic for the alarms.
  LatencyAlarmMs:
    Type: Number
    MinValue: 1
    Default: 2000
    Description: The endpoint's p99 latency above which an alarm is raised.
  LogRetentionDays:
    Type: Number
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
    Default: 30
    Description: How long the functions' log and the access log are kept.

Rules:
  DomainHasACertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Or
          - !Not [!Equals [!Ref HostedZoneId, ""]]
          - !Not [!Equals [!Ref CertificateArn, ""]]
        AssertDescription: DomainName needs HostedZoneId, CertificateArn or both.
  SubnetsHaveSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds.
  # `sam build` makes no bundle. admitctl takes this rule out once it has added them.
  OnlyAdmitctlShipsBundles:
    Assertions:
      # begin assertions
      - Assert: !Not [!Equals [!Ref NodemaintenanceValidateSettings, bundled]]
        AssertDescription: nodemaintenance-validate has a bundle, which this would drop. Use admitctl deploy.
      - Assert: !Not [!Equals [!Ref NeosetMutateSettings, bundled]]
        AssertDescription: neoset-mutate has a bundle, which this would drop. Use admitctl deploy.
      - Assert: !Not [!Equals [!Ref NeosetValidateSettings, bundled]]
        AssertDescription: neoset-validate has a bundle, which this would drop. Use admitctl deploy.
      - Assert: !Not [!Equals [!Ref DeploymentMutateSettings, bundled]]
        AssertDescription: deployment-mutate has a bundle, which this would drop. Use admitctl deploy.
      - Assert: !Not [!Equals [!Ref DeploymentValidateSettings, bundled]]
        AssertDescription: deployment-validate has a bundle, which this would drop. Use admitctl deploy.
      - Assert: !Not [!Equals [!Ref PolicyMutateSettings, bundled]]
        AssertDescription: policy-mutate has a bundle, which this would drop. Use admitctl deploy.
      - Assert: !Not [!Equals [!Ref PolicyValidateSettings, bundled]]
        AssertDescription: policy-validate has a bundle, which this would drop. Use admitctl deploy.
      # end assertions

Conditions:
  # begin conditions
  HasNodemaintenanceValidate: !Equals [!Ref NodemaintenanceValidateEnabled, "true"]
  NodemaintenanceValidateIsBundled: !Equals [!Ref NodemaintenanceValidateSettings, bundled]
  HasNeosetMutate: !Equals [!Ref NeosetMutateEnabled, "true"]
  NeosetMutateIsBundled: !Equals [!Ref NeosetMutateSettings, bundled]
  HasNeosetValidate: !Equals [!Ref NeosetValidateEnabled, "true"]
  NeosetValidateIsBundled: !Equals [!Ref NeosetValidateSettings, bundled]
  HasDeploymentMutate: !Equals [!Ref DeploymentMutateEnabled, "true"]
  DeploymentMutateIsBundled: !Equals [!Ref DeploymentMutateSettings, bundled]
  HasDeploymentValidate: !Equals [!Ref DeploymentValidateEnabled, "true"]
  DeploymentValidateIsBundled: !Equals [!Ref DeploymentValidateSettings, bundled]
  HasPolicyMutate: !Equals [!Ref PolicyMutateEnabled, "true"]
  PolicyMutateIsBundled: !Equals [!Ref PolicyMutateSettings, bundled]
  PolicyMutateReadsCluster: !And [!Condition HasPolicyMutate, !Equals [!Ref PolicyMutateLooksUp, "true"]]
  HasPolicyValidate: !Equals [!Ref PolicyValidateEnabled, "true"]
  PolicyValidateIsBundled: !Equals [!Ref PolicyValidateSettings, bundled]
  PolicyValidateReadsCluster: !And [!Condition HasPolicyValidate, !Equals [!Ref PolicyValidateLooksUp, "true"]]
  # end conditions

  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasCertificate: !Not [!Equals [!Ref CertificateArn, ""]]
  MakesCertificate: !And [!Condition HasDomain, !Not [!Condition HasCertificate]]
  MakesRecords: !And [!Condition HasDomain, !Not [!Equals [!Ref HostedZoneId, ""]]]
  HasPathSecret: !Equals [!Ref UsePathSecret, "true"]
  IsRotating: !Not [!Equals [!Ref PreviousPathSecretVersion, ""]]

  HasClusterId: !Not [!Equals [!Ref ClusterId, ""]]
  HasEksCluster: !Not [!Equals [!Ref EksClusterName, ""]]
  HasEksRole: !Not [!Equals [!Ref EksRoleArn, ""]]
  ReadsCluster: !Or [!Condition HasNodemaintenanceValidate, !Condition PolicyMutateReadsCluster, !Condition PolicyValidateReadsCluster]
  MakesReaderRole: !And
    - !Condition ReadsCluster
    - !Condition HasEksCluster
    - !Not [!Condition HasEksRole]
  AssumesRole: !Or [!Condition HasEksRole, !Condition MakesReaderRole]
  HasExternalId: !Not [!Equals [!Ref EksExternalId, ""]]
  HasEksEndpoint: !Not [!Equals [!Ref EksEndpoint, ""]]
  HasEksCaData: !Not [!Equals [!Ref EksCaData, ""]]
  HasKubeconfig: !Not [!Equals [!Ref KubeconfigSecret, ""]]
  MakesKubeconfig: !Equals [!Ref KubeconfigSecret, create]
  InVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]

  Reserves: !Not [!Equals [!Ref ReservedConcurrency, "0"]]
  Provisions: !Not [!Equals [!Ref ProvisionedConcurrency, "0"]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Resources:
  # ---- The endpoint ------------------------------------------------------------------------------

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      # Any other stage would be put in front of the path.
      StageName: $default
      # SAM writes this as a server with no URL, which draws a warning: never add FailOnWarnings.
      DisableExecuteApiEndpoint: !If [HasDomain, true, false]
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ThrottleRate
        ThrottlingBurstLimit: !Ref ThrottleBurst
      AccessLogSettings:
        DestinationArn: !GetAtt VendedAccessLog.Arn
        # The route's key, never the path: the path holds the secret.
        Format: >-
          {"time":"$context.requestTime","requestId":"$context.requestId",
          "sourceIp":"$context.identity.sourceIp","route":"$context.routeKey",
          "status":"$context.status","latencyMs":"$context.responseLatency",
          "error":"$context.error.responseType","cause":"$context.integrationErrorMessage"}

  # Kept while it is not used, so that going back finds the secret that the registrations hold.
  PathSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The last segment of the webhooks' URLs. Change it with `admitctl deploy --rotate-secret`.
      # Changing any of these makes a new secret that no registration holds.
      GenerateSecretString:
        PasswordLength: 48
        ExcludePunctuation: true

  Certificate:
    Type: AWS::CertificateManager::Certificate
    Condition: MakesCertificate
    Properties:
      DomainName: !Ref DomainName
      ValidationMethod: DNS
      DomainValidationOptions:
        - DomainName: !Ref DomainName
          HostedZoneId: !Ref HostedZoneId

  Domain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations:
        - CertificateArn: !If [HasCertificate, !Ref CertificateArn, !Ref Certificate]
          EndpointType: REGIONAL
          IpAddressType: dualstack
          SecurityPolicy: TLS_1_2

  DomainMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties:
      ApiId: !Ref Api
      DomainName: !Ref Domain
      Stage: !Ref ApiApiGatewayDefaultStage

  Records:
    Type: AWS::Route53::RecordSetGroup
    Condition: MakesRecords
    Properties:
      HostedZoneId: !Ref HostedZoneId
      RecordSets:
        - &record
          Name: !Ref DomainName
          Type: A
          AliasTarget:
            DNSName: !GetAtt Domain.RegionalDomainName
            HostedZoneId: !GetAtt Domain.RegionalHostedZoneId
        - <<: *record
          Type: AAAA

  # ---- Logs, and the alarms on the endpoint ------------------------------------------------------

  FunctionLog:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /lambda-admission/${AWS::StackName}/functions
      RetentionInDays: !Ref LogRetentionDays

  # Any other name takes room in a policy that the whole account shares, and that may be full.
  VendedAccessLog:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/vendedlogs/lambda-admission/${AWS::StackName}/access
      RetentionInDays: !Ref LogRetentionDays

  # Release 5123743 wrote its access log here. Without this, an update would delete those lines.
  AccessLog:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /lambda-admission/${AWS::StackName}/access
      RetentionInDays: !Ref LogRetentionDays

  Api5xxAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: &alarm
        ComparisonOperator: GreaterThanThreshold
        Threshold: 0
        EvaluationPeriods: 1
        TreatMissingData: notBreaching
        AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
        OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      AlarmDescription: Calls failed, so failurePolicy decided. A denial is HTTP 200 and not counted.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: &api [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 60

  Api4xxAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: Calls keep being refused. Look for a stale path secret, the throttle or a stranger.
      Namespace: AWS/ApiGateway
      MetricName: 4xx
      Dimensions: *api
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3

  LatencyAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: Writes to the cluster are waiting on the webhooks.
      Namespace: AWS/ApiGateway
      MetricName: Latency
      Dimensions: *api
      ExtendedStatistic: p99
      Threshold: !Ref LatencyAlarmMs
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3

  # ---- The functions -----------------------------------------------------------------------------

  # begin resources
  NodemaintenanceValidate:
    Type: AWS::Serverless::Function
    Condition: HasNodemaintenanceValidate
    Metadata:
      BuildMethod: rust-cargolambda
    Properties:
      FunctionName: !Sub ${AWS::StackName}-nodemaintenance-validate
      CodeUri: functions/nodemaintenance-validate
      Role: !GetAtt NodemaintenanceValidateRole.Arn
      Timeout: 15
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Description: !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}, kubeconfig (${KubeconfigDigest})"
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      ProvisionedConcurrencyConfig: !If
        - Provisions
        - ProvisionedConcurrentExecutions: !Ref ProvisionedConcurrency
        - !Ref AWS::NoValue
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete
      LoggingConfig:
        LogFormat: Text
        LogGroup: !Ref FunctionLog
      DeploymentPreference:
        Enabled: !Ref Canary
        Type: !Sub ${CanaryType}
        PassthroughCondition: true
        Alarms: [!Ref NodemaintenanceValidateErrorsAlarm, !Ref LookupFailuresAlarm]
      Environment:
        Variables:
          ADMISSION_METRICS_NAMESPACE: !Sub lambda-admission/${AWS::StackName}
          ADMISSION_PATH_SECRETS: !If
            - HasPathSecret
            - !If
              - IsRotating
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${New}}},\
                  {{resolve:secretsmanager:${PathSecret}:SecretString:::${Old}}}"
                - {New: !Ref PathSecretVersion, Old: !Ref PreviousPathSecretVersion}
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${Only}}}"
                - {Only: !Ref PathSecretVersion}
            - !Ref AWS::NoValue
          ADMISSION_SETTINGS: !Ref NodemaintenanceValidateSettings
          ADMISSION_BUNDLE: !If [NodemaintenanceValidateIsBundled, bundle.json, !Ref AWS::NoValue]
          KUBECONFIG_SECRET_ARN: !If [HasKubeconfig, !If [MakesKubeconfig, !Ref Kubeconfig, !Ref KubeconfigSecret], !Ref AWS::NoValue]
          EKS_CLUSTER_NAME: !If [HasEksCluster, !Ref EksClusterName, !Ref AWS::NoValue]
          EKS_ROLE_ARN: !If [HasEksCluster, !If [MakesReaderRole, !GetAtt Reader.Outputs.RoleArn, !Ref EksRoleArn], !Ref AWS::NoValue]
          EKS_EXTERNAL_ID: !If [HasExternalId, !Ref EksExternalId, !Ref AWS::NoValue]
          EKS_ENDPOINT: !If [HasEksEndpoint, !Ref EksEndpoint, !Ref AWS::NoValue]
          EKS_CA_DATA: !If [HasEksCaData, !Ref EksCaData, !Ref AWS::NoValue]
      VpcConfig: !If [InVpc, {SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]}, !Ref AWS::NoValue]
      Events:
        Secret:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate-nodemaintenance-medik8s-io-v1beta1-nodemaintenance/{secret}
        Bare:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate-nodemaintenance-medik8s-io-v1beta1-nodemaintenance
        KeepActive:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)
            State: !If [InVpc, ENABLED, DISABLED]
            Input: >-
              {"version":"2.0","rawPath":"/keep-active","headers":{},"isBase64Encoded":false,
              "requestContext":{"timeEpoch":0,"http":{"method":"GET","path":"/keep-active"}}}

  NodemaintenanceValidateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasNodemaintenanceValidate
    Properties:
      <<: *alarm
      AlarmDescription: nodemaintenance-validate crashed, timed out or caught a panic.
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref NodemaintenanceValidate }]
        - Id: panics
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: !Sub lambda-admission/${AWS::StackName}
              MetricName: Panics
              Dimensions: [{Name: webhook, Value: nodemaintenance-validate }]

  NodemaintenanceValidateThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasNodemaintenanceValidate
    Properties:
      <<: *alarm
      AlarmDescription: Lambda refused calls for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 60
      Dimensions: [{Name: FunctionName, Value: !Ref NodemaintenanceValidate }]

  NeosetMutate:
    Type: AWS::Serverless::Function
    Condition: HasNeosetMutate
    Metadata:
      BuildMethod: rust-cargolambda
    Properties:
      FunctionName: !Sub ${AWS::StackName}-neoset-mutate
      CodeUri: functions/neoset-mutate
      Role: !GetAtt NeosetMutateRole.Arn
      Timeout: 10
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Description: !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}"
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      ProvisionedConcurrencyConfig: !If
        - Provisions
        - ProvisionedConcurrentExecutions: !Ref ProvisionedConcurrency
        - !Ref AWS::NoValue
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete
      LoggingConfig:
        LogFormat: Text
        LogGroup: !Ref FunctionLog
      DeploymentPreference:
        Enabled: !Ref Canary
        Type: !Sub ${CanaryType}
        PassthroughCondition: true
        Alarms: [!Ref NeosetMutateErrorsAlarm]
      Environment:
        Variables:
          ADMISSION_METRICS_NAMESPACE: !Sub lambda-admission/${AWS::StackName}
          ADMISSION_PATH_SECRETS: !If
            - HasPathSecret
            - !If
              - IsRotating
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${New}}},\
                  {{resolve:secretsmanager:${PathSecret}:SecretString:::${Old}}}"
                - {New: !Ref PathSecretVersion, Old: !Ref PreviousPathSecretVersion}
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${Only}}}"
                - {Only: !Ref PathSecretVersion}
            - !Ref AWS::NoValue
          ADMISSION_SETTINGS: !Ref NeosetMutateSettings
          ADMISSION_BUNDLE: !If [NeosetMutateIsBundled, bundle.json, !Ref AWS::NoValue]
      Events:
        Secret:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /mutate-apps-neo-io-v1alpha1-neoset/{secret}
        Bare:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /mutate-apps-neo-io-v1alpha1-neoset

  NeosetMutateRole:
    Type: AWS::IAM::Role
    Condition: HasNeosetMutate
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: log
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FunctionLog.Arn

  NeosetMutateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasNeosetMutate
    Properties:
      <<: *alarm
      AlarmDescription: neoset-mutate crashed, timed out or caught a panic.
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref NeosetMutate }]
        - Id: panics
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: !Sub lambda-admission/${AWS::StackName}
              MetricName: Panics
              Dimensions: [{Name: webhook, Value: neoset-mutate }]

  NeosetMutateThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasNeosetMutate
    Properties:
      <<: *alarm
      AlarmDescription: Lambda refused calls for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 60
      Dimensions: [{Name: FunctionName, Value: !Ref NeosetMutate }]

  NeosetValidate:
    Type: AWS::Serverless::Function
    Condition: HasNeosetValidate
    Metadata:
      BuildMethod: rust-cargolambda
    Properties:
      FunctionName: !Sub ${AWS::StackName}-neoset-validate
      CodeUri: functions/neoset-validate
      Role: !GetAtt NeosetValidateRole.Arn
      Timeout: 10
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Description: !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}"
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      ProvisionedConcurrencyConfig: !If
        - Provisions
        - ProvisionedConcurrentExecutions: !Ref ProvisionedConcurrency
        - !Ref AWS::NoValue
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete
      LoggingConfig:
        LogFormat: Text
        LogGroup: !Ref FunctionLog
      DeploymentPreference:
        Enabled: !Ref Canary
        Type: !Sub ${CanaryType}
        PassthroughCondition: true
        Alarms: [!Ref NeosetValidateErrorsAlarm]
      Environment:
        Variables:
          ADMISSION_METRICS_NAMESPACE: !Sub lambda-admission/${AWS::StackName}
          ADMISSION_PATH_SECRETS: !If
            - HasPathSecret
            - !If
              - IsRotating
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${New}}},\
                  {{resolve:secretsmanager:${PathSecret}:SecretString:::${Old}}}"
                - {New: !Ref PathSecretVersion, Old: !Ref PreviousPathSecretVersion}
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${Only}}}"
                - {Only: !Ref PathSecretVersion}
            - !Ref AWS::NoValue
          ADMISSION_SETTINGS: !Ref NeosetValidateSettings
          ADMISSION_BUNDLE: !If [NeosetValidateIsBundled, bundle.json, !Ref AWS::NoValue]
      Events:
        Secret:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate-apps-neo-io-v1alpha1-neoset/{secret}
        Bare:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate-apps-neo-io-v1alpha1-neoset

  NeosetValidateRole:
    Type: AWS::IAM::Role
    Condition: HasNeosetValidate
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: log
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FunctionLog.Arn

  NeosetValidateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasNeosetValidate
    Properties:
      <<: *alarm
      AlarmDescription: neoset-validate crashed, timed out or caught a panic.
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref NeosetValidate }]
        - Id: panics
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: !Sub lambda-admission/${AWS::StackName}
              MetricName: Panics
              Dimensions: [{Name: webhook, Value: neoset-validate }]

  NeosetValidateThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasNeosetValidate
    Properties:
      <<: *alarm
      AlarmDescription: Lambda refused calls for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 60
      Dimensions: [{Name: FunctionName, Value: !Ref NeosetValidate }]

  DeploymentMutate:
    Type: AWS::Serverless::Function
    Condition: HasDeploymentMutate
    Metadata:
      BuildMethod: rust-cargolambda
    Properties:
      FunctionName: !Sub ${AWS::StackName}-deployment-mutate
      CodeUri: functions/deployment-mutate
      Role: !GetAtt DeploymentMutateRole.Arn
      Timeout: 10
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Description: !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}"
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      ProvisionedConcurrencyConfig: !If
        - Provisions
        - ProvisionedConcurrentExecutions: !Ref ProvisionedConcurrency
        - !Ref AWS::NoValue
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete
      LoggingConfig:
        LogFormat: Text
        LogGroup: !Ref FunctionLog
      DeploymentPreference:
        Enabled: !Ref Canary
        Type: !Sub ${CanaryType}
        PassthroughCondition: true
        Alarms: [!Ref DeploymentMutateErrorsAlarm]
      Environment:
        Variables:
          ADMISSION_METRICS_NAMESPACE: !Sub lambda-admission/${AWS::StackName}
          ADMISSION_PATH_SECRETS: !If
            - HasPathSecret
            - !If
              - IsRotating
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${New}}},\
                  {{resolve:secretsmanager:${PathSecret}:SecretString:::${Old}}}"
                - {New: !Ref PathSecretVersion, Old: !Ref PreviousPathSecretVersion}
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${Only}}}"
                - {Only: !Ref PathSecretVersion}
            - !Ref AWS::NoValue
          ADMISSION_SETTINGS: !Ref DeploymentMutateSettings
          ADMISSION_BUNDLE: !If [DeploymentMutateIsBundled, bundle.json, !Ref AWS::NoValue]
      Events:
        Secret:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /mutate/{secret}
        Bare:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /mutate

  DeploymentMutateRole:
    Type: AWS::IAM::Role
    Condition: HasDeploymentMutate
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: log
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FunctionLog.Arn

  DeploymentMutateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDeploymentMutate
    Properties:
      <<: *alarm
      AlarmDescription: deployment-mutate crashed, timed out or caught a panic.
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref DeploymentMutate }]
        - Id: panics
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: !Sub lambda-admission/${AWS::StackName}
              MetricName: Panics
              Dimensions: [{Name: webhook, Value: deployment-mutate }]

  DeploymentMutateThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDeploymentMutate
    Properties:
      <<: *alarm
      AlarmDescription: Lambda refused calls for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 60
      Dimensions: [{Name: FunctionName, Value: !Ref DeploymentMutate }]

  DeploymentValidate:
    Type: AWS::Serverless::Function
    Condition: HasDeploymentValidate
    Metadata:
      BuildMethod: rust-cargolambda
    Properties:
      FunctionName: !Sub ${AWS::StackName}-deployment-validate
      CodeUri: functions/deployment-validate
      Role: !GetAtt DeploymentValidateRole.Arn
      Timeout: 10
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Description: !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}"
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      ProvisionedConcurrencyConfig: !If
        - Provisions
        - ProvisionedConcurrentExecutions: !Ref ProvisionedConcurrency
        - !Ref AWS::NoValue
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete
      LoggingConfig:
        LogFormat: Text
        LogGroup: !Ref FunctionLog
      DeploymentPreference:
        Enabled: !Ref Canary
        Type: !Sub ${CanaryType}
        PassthroughCondition: true
        Alarms: [!Ref DeploymentValidateErrorsAlarm]
      Environment:
        Variables:
          ADMISSION_METRICS_NAMESPACE: !Sub lambda-admission/${AWS::StackName}
          ADMISSION_PATH_SECRETS: !If
            - HasPathSecret
            - !If
              - IsRotating
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${New}}},\
                  {{resolve:secretsmanager:${PathSecret}:SecretString:::${Old}}}"
                - {New: !Ref PathSecretVersion, Old: !Ref PreviousPathSecretVersion}
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${Only}}}"
                - {Only: !Ref PathSecretVersion}
            - !Ref AWS::NoValue
          ADMISSION_SETTINGS: !Ref DeploymentValidateSettings
          ADMISSION_BUNDLE: !If [DeploymentValidateIsBundled, bundle.json, !Ref AWS::NoValue]
      Events:
        Secret:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate/{secret}
        Bare:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate

  DeploymentValidateRole:
    Type: AWS::IAM::Role
    Condition: HasDeploymentValidate
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: log
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FunctionLog.Arn

  DeploymentValidateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDeploymentValidate
    Properties:
      <<: *alarm
      AlarmDescription: deployment-validate crashed, timed out or caught a panic.
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref DeploymentValidate }]
        - Id: panics
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: !Sub lambda-admission/${AWS::StackName}
              MetricName: Panics
              Dimensions: [{Name: webhook, Value: deployment-validate }]

  DeploymentValidateThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDeploymentValidate
    Properties:
      <<: *alarm
      AlarmDescription: Lambda refused calls for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 60
      Dimensions: [{Name: FunctionName, Value: !Ref DeploymentValidate }]

  PolicyMutate:
    Type: AWS::Serverless::Function
    Condition: HasPolicyMutate
    Metadata:
      BuildMethod: rust-cargolambda
    Properties:
      FunctionName: !Sub ${AWS::StackName}-policy-mutate
      CodeUri: functions/policy-mutate
      Role: !If [PolicyMutateReadsCluster, !GetAtt NodemaintenanceValidateRole.Arn, !GetAtt PolicyMutateRole.Arn]
      Timeout: 10
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Description: !If [PolicyMutateReadsCluster, !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}, kubeconfig (${KubeconfigDigest})", !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}"]
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      ProvisionedConcurrencyConfig: !If
        - Provisions
        - ProvisionedConcurrentExecutions: !Ref ProvisionedConcurrency
        - !Ref AWS::NoValue
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete
      LoggingConfig:
        LogFormat: Text
        LogGroup: !Ref FunctionLog
      DeploymentPreference:
        Enabled: !Ref Canary
        Type: !Sub ${CanaryType}
        PassthroughCondition: true
        Alarms: [!Ref PolicyMutateErrorsAlarm]
      Environment:
        Variables:
          ADMISSION_METRICS_NAMESPACE: !Sub lambda-admission/${AWS::StackName}
          ADMISSION_PATH_SECRETS: !If
            - HasPathSecret
            - !If
              - IsRotating
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${New}}},\
                  {{resolve:secretsmanager:${PathSecret}:SecretString:::${Old}}}"
                - {New: !Ref PathSecretVersion, Old: !Ref PreviousPathSecretVersion}
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${Only}}}"
                - {Only: !Ref PathSecretVersion}
            - !Ref AWS::NoValue
          ADMISSION_SETTINGS: !Ref PolicyMutateSettings
          ADMISSION_BUNDLE: !If [PolicyMutateIsBundled, bundle.json, !Ref AWS::NoValue]
          KUBECONFIG_SECRET_ARN: !If [PolicyMutateReadsCluster, !If [HasKubeconfig, !If [MakesKubeconfig, !Ref Kubeconfig, !Ref KubeconfigSecret], !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_CLUSTER_NAME: !If [PolicyMutateReadsCluster, !If [HasEksCluster, !Ref EksClusterName, !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_ROLE_ARN: !If [PolicyMutateReadsCluster, !If [HasEksCluster, !If [MakesReaderRole, !GetAtt Reader.Outputs.RoleArn, !Ref EksRoleArn], !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_EXTERNAL_ID: !If [PolicyMutateReadsCluster, !If [HasExternalId, !Ref EksExternalId, !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_ENDPOINT: !If [PolicyMutateReadsCluster, !If [HasEksEndpoint, !Ref EksEndpoint, !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_CA_DATA: !If [PolicyMutateReadsCluster, !If [HasEksCaData, !Ref EksCaData, !Ref AWS::NoValue], !Ref AWS::NoValue]
      VpcConfig: !If [PolicyMutateReadsCluster, !If [InVpc, {SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]}, !Ref AWS::NoValue], !Ref AWS::NoValue]
      Events:
        Secret:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /mutate-policies/{secret+}
        Bare:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /mutate-policies
        KeepActive:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)
            State: !If [PolicyMutateReadsCluster, !If [InVpc, ENABLED, DISABLED], DISABLED]
            Input: >-
              {"version":"2.0","rawPath":"/keep-active","headers":{},"isBase64Encoded":false,
              "requestContext":{"timeEpoch":0,"http":{"method":"GET","path":"/keep-active"}}}

  PolicyMutateRole:
    Type: AWS::IAM::Role
    Condition: HasPolicyMutate
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: log
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FunctionLog.Arn

  PolicyMutateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasPolicyMutate
    Properties:
      <<: *alarm
      AlarmDescription: policy-mutate crashed, timed out or caught a panic.
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref PolicyMutate }]
        - Id: panics
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: !Sub lambda-admission/${AWS::StackName}
              MetricName: Panics
              Dimensions: [{Name: webhook, Value: policy-mutate }]

  PolicyMutateThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasPolicyMutate
    Properties:
      <<: *alarm
      AlarmDescription: Lambda refused calls for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 60
      Dimensions: [{Name: FunctionName, Value: !Ref PolicyMutate }]

  PolicyMutateLookupFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: PolicyMutateReadsCluster
    Properties:
      <<: *alarm
      AlarmDescription: policy-mutate cannot read the cluster, and asks users to try again.
      Namespace: !Sub lambda-admission/${AWS::StackName}
      MetricName: LookupFailures
      Dimensions: [{Name: webhook, Value: policy-mutate }]
      Statistic: Sum
      Period: 60

  PolicyValidate:
    Type: AWS::Serverless::Function
    Condition: HasPolicyValidate
    Metadata:
      BuildMethod: rust-cargolambda
    Properties:
      FunctionName: !Sub ${AWS::StackName}-policy-validate
      CodeUri: functions/policy-validate
      Role: !If [PolicyValidateReadsCluster, !GetAtt NodemaintenanceValidateRole.Arn, !GetAtt PolicyValidateRole.Arn]
      Timeout: 10
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Description: !If [PolicyValidateReadsCluster, !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}, kubeconfig (${KubeconfigDigest})", !Sub "Admission webhook, reserved concurrency ${ReservedConcurrency}"]
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      ProvisionedConcurrencyConfig: !If
        - Provisions
        - ProvisionedConcurrentExecutions: !Ref ProvisionedConcurrency
        - !Ref AWS::NoValue
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete
      LoggingConfig:
        LogFormat: Text
        LogGroup: !Ref FunctionLog
      DeploymentPreference:
        Enabled: !Ref Canary
        Type: !Sub ${CanaryType}
        PassthroughCondition: true
        Alarms: [!Ref PolicyValidateErrorsAlarm]
      Environment:
        Variables:
          ADMISSION_METRICS_NAMESPACE: !Sub lambda-admission/${AWS::StackName}
          ADMISSION_PATH_SECRETS: !If
            - HasPathSecret
            - !If
              - IsRotating
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${New}}},\
                  {{resolve:secretsmanager:${PathSecret}:SecretString:::${Old}}}"
                - {New: !Ref PathSecretVersion, Old: !Ref PreviousPathSecretVersion}
              - !Sub
                - "{{resolve:secretsmanager:${PathSecret}:SecretString:::${Only}}}"
                - {Only: !Ref PathSecretVersion}
            - !Ref AWS::NoValue
          ADMISSION_SETTINGS: !Ref PolicyValidateSettings
          ADMISSION_BUNDLE: !If [PolicyValidateIsBundled, bundle.json, !Ref AWS::NoValue]
          KUBECONFIG_SECRET_ARN: !If [PolicyValidateReadsCluster, !If [HasKubeconfig, !If [MakesKubeconfig, !Ref Kubeconfig, !Ref KubeconfigSecret], !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_CLUSTER_NAME: !If [PolicyValidateReadsCluster, !If [HasEksCluster, !Ref EksClusterName, !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_ROLE_ARN: !If [PolicyValidateReadsCluster, !If [HasEksCluster, !If [MakesReaderRole, !GetAtt Reader.Outputs.RoleArn, !Ref EksRoleArn], !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_EXTERNAL_ID: !If [PolicyValidateReadsCluster, !If [HasExternalId, !Ref EksExternalId, !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_ENDPOINT: !If [PolicyValidateReadsCluster, !If [HasEksEndpoint, !Ref EksEndpoint, !Ref AWS::NoValue], !Ref AWS::NoValue]
          EKS_CA_DATA: !If [PolicyValidateReadsCluster, !If [HasEksCaData, !Ref EksCaData, !Ref AWS::NoValue], !Ref AWS::NoValue]
      VpcConfig: !If [PolicyValidateReadsCluster, !If [InVpc, {SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]}, !Ref AWS::NoValue], !Ref AWS::NoValue]
      Events:
        Secret:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate-policies/{secret+}
        Bare:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            PayloadFormatVersion: "2.0"
            Path: /validate-policies
        KeepActive:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)
            State: !If [PolicyValidateReadsCluster, !If [InVpc, ENABLED, DISABLED], DISABLED]
            Input: >-
              {"version":"2.0","rawPath":"/keep-active","headers":{},"isBase64Encoded":false,
              "requestContext":{"timeEpoch":0,"http":{"method":"GET","path":"/keep-active"}}}

  PolicyValidateRole:
    Type: AWS::IAM::Role
    Condition: HasPolicyValidate
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: log
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FunctionLog.Arn

  PolicyValidateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasPolicyValidate
    Properties:
      <<: *alarm
      AlarmDescription: policy-validate crashed, timed out or caught a panic.
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref PolicyValidate }]
        - Id: panics
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 60
            Metric:
              Namespace: !Sub lambda-admission/${AWS::StackName}
              MetricName: Panics
              Dimensions: [{Name: webhook, Value: policy-validate }]

  PolicyValidateThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasPolicyValidate
    Properties:
      <<: *alarm
      AlarmDescription: Lambda refused calls for want of concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 60
      Dimensions: [{Name: FunctionName, Value: !Ref PolicyValidate }]

  PolicyValidateLookupFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: PolicyValidateReadsCluster
    Properties:
      <<: *alarm
      AlarmDescription: policy-validate cannot read the cluster, and asks users to try again.
      Namespace: !Sub lambda-admission/${AWS::StackName}
      MetricName: LookupFailures
      Dimensions: [{Name: webhook, Value: policy-validate }]
      Statistic: Sum
      Period: 60

  # end resources

  # ---- For the functions that read the cluster ---------------------------------------------------

  # They share it, because a reader role in another account trusts it by name.
  NodemaintenanceValidateRole:
    Type: AWS::IAM::Role
    Condition: ReadsCluster
    Properties:
      # Known in advance, so that a reader role in another account can be made first.
      RoleName: !Sub ${AWS::StackName}-${AWS::Region}-lookups
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: log-and-look-up
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FunctionLog.Arn
              - !If
                - AssumesRole
                - Effect: Allow
                  Action: sts:AssumeRole
                  Resource: !If [MakesReaderRole, !GetAtt Reader.Outputs.RoleArn, !Ref EksRoleArn]
                - !Ref AWS::NoValue
              - !If
                - HasKubeconfig
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !If [MakesKubeconfig, !Ref Kubeconfig, !Ref KubeconfigSecret]
                - !Ref AWS::NoValue
              # Lambda makes the network interfaces with this role, and needs "*" to do so...
              - !If
                - InVpc
                - Effect: Allow
                  Action: &network-interfaces
                    - ec2:AssignPrivateIpAddresses
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DescribeSubnets
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                - !Ref AWS::NoValue
              # ...but the function's own code, whose calls carry this key, may not.
              - !If
                - InVpc
                - Effect: Deny
                  Action: *network-interfaces
                  Resource: "*"
                  Condition:
                    "Null": {"lambda:SourceFunctionArn": "false"}
                - !Ref AWS::NoValue

  LookupFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasNodemaintenanceValidate
    Properties:
      <<: *alarm
      AlarmDescription: nodemaintenance-validate cannot read the cluster, and asks users to try again.
      Namespace: !Sub lambda-admission/${AWS::StackName}
      MetricName: LookupFailures
      Dimensions: [{Name: webhook, Value: nodemaintenance-validate}]
      Statistic: Sum
      Period: 60

  Reader:
    Type: AWS::Serverless::Application
    Condition: MakesReaderRole
    Properties:
      Location: infra/aws/reader-role.yaml
      Parameters:
        ClusterName: !Ref EksClusterName
        ExternalId: !Ref EksExternalId
        # Spelled out, because that role's policy names the reader.
        FunctionRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${AWS::StackName}-${AWS::Region}-lookups

  Kubeconfig:
    Type: AWS::SecretsManager::Secret
    Condition: MakesKubeconfig
    Properties:
      Description: The kubeconfig of nodemaintenance-validate. Fill it with `admitctl deploy --lookup-kubeconfig`.

  # ---- Saved queries and the dashboard -----------------------------------------------------------

  DeniedQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: !Sub ${AWS::StackName}/Who was denied, and why
      LogGroupNames: [!Ref FunctionLog]
      QueryString: |
        filter verdict = "deny"
        | parse @message '"rules":[*]' as failed
        | sort @timestamp desc
        | display @timestamp, user, operation, kind, namespace, name, failed, cause, dryRun

  WouldBeDeniedQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: !Sub ${AWS::StackName}/Who would be denied
      LogGroupNames: [!Ref FunctionLog]
      QueryString: |
        filter wouldBe = "deny"
        | parse @message '"rules":[*]' as failed
        | stats count(*) as reviews by webhook, user, namespace, name, failed, exemption
        | sort reviews desc

  FailuresQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: !Sub ${AWS::StackName}/Failed lookups and refused calls
      LogGroupNames: [!Ref FunctionLog]
      QueryString: |
        filter ispresent(cause)
        | stats count(*) as calls by webhook, httpStatus, cause
        | sort calls desc

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboards are global, and stack names are not.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Verdicts", "region": "${AWS::Region}", "period": 60, "metrics": [
              [{"id": "reviews", "expression": "SEARCH('{\"lambda-admission/${AWS::StackName}\",webhook,verdict} MetricName=\"Reviews\"', 'Sum')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Would-be denials", "region": "${AWS::Region}", "period": 60, "metrics": [
              [{"id": "wouldDeny", "expression": "SEARCH('{\"lambda-admission/${AWS::StackName}\",webhook} MetricName=\"WouldDeny\"', 'Sum')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Lookup failures and panics", "region": "${AWS::Region}", "period": 60, "metrics": [
              [{"id": "lookupFailures", "expression": "SEARCH('{\"lambda-admission/${AWS::StackName}\",webhook} MetricName=\"LookupFailures\"', 'Sum')"}],
              [{"id": "panics", "expression": "SEARCH('{\"lambda-admission/${AWS::StackName}\",webhook} MetricName=\"Panics\"', 'Sum')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Time in the function, p99 (ms)", "region": "${AWS::Region}", "period": 60, "metrics": [
              [{"id": "durationMs", "expression": "SEARCH('{\"lambda-admission/${AWS::StackName}\",webhook} MetricName=\"durationMs\"', 'p99')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Time at the endpoint (ms)", "region": "${AWS::Region}", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Latency", "ApiId", "${Api}", {"stat": "p50"}],
              ["AWS/ApiGateway", "Latency", "ApiId", "${Api}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Cold starts", "region": "${AWS::Region}", "period": 60, "metrics": [
              [{"id": "coldStarts", "expression": "SEARCH('{\"lambda-admission/${AWS::StackName}\",webhook} MetricName=\"ColdStarts\"', 'Sum')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Calls, refused and failed", "region": "${AWS::Region}", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Api}", {"stat": "Sum"}],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Api}", {"stat": "Sum"}],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}", {"stat": "Sum"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Lambda errors", "region": "${AWS::Region}", "period": 60, "metrics": [
              [{"id": "errors", "expression": "SEARCH('{AWS/Lambda,FunctionName} MetricName=\"Errors\" ${AWS::StackName}', 'Sum')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Lambda throttles", "region": "${AWS::Region}", "period": 60, "metrics": [
              [{"id": "throttles", "expression": "SEARCH('{AWS/Lambda,FunctionName} MetricName=\"Throttles\" ${AWS::StackName}', 'Sum')"}]]}}
        ]}

Outputs:
  Endpoint:
    Description: The base URL, for `admitctl manifests --url`.
    Value: &endpoint !If
      - HasDomain
      - !Sub https://${DomainName}
      - !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  # begin outputs
  NodemaintenanceValidateUrl:
    Condition: HasNodemaintenanceValidate
    Value: !Join ["", [*endpoint, /validate-nodemaintenance-medik8s-io-v1beta1-nodemaintenance]]
  NeosetMutateUrl:
    Condition: HasNeosetMutate
    Value: !Join ["", [*endpoint, /mutate-apps-neo-io-v1alpha1-neoset]]
  NeosetValidateUrl:
    Condition: HasNeosetValidate
    Value: !Join ["", [*endpoint, /validate-apps-neo-io-v1alpha1-neoset]]
  DeploymentMutateUrl:
    Condition: HasDeploymentMutate
    Value: !Join ["", [*endpoint, /mutate]]
  DeploymentValidateUrl:
    Condition: HasDeploymentValidate
    Value: !Join ["", [*endpoint, /validate]]
  PolicyMutateUrl:
    Condition: HasPolicyMutate
    Value: !Join ["", [*endpoint, /mutate-policies]]
  PolicyValidateUrl:
    Condition: HasPolicyValidate
    Value: !Join ["", [*endpoint, /validate-policies]]
  # end outputs
  PathSecretArn:
    Condition: HasPathSecret
    Description: For `--path-secret-arn`. A webhook's URL is the one above, a slash and this secret.
    Value: !Ref PathSecret
  DomainTarget:
    Condition: HasDomain
    Description: What DomainName must point at, when its DNS is not in Route 53.
    Value: !GetAtt Domain.RegionalDomainName
  KubeconfigSecretArn:
    Condition: MakesKubeconfig
    Description: The secret to put the lookups' kubeconfig in.
    Value: !Ref Kubeconfig
  LookupRoleArn:
    Condition: ReadsCluster
    Description: The role of the functions that read the cluster, which a reader role must trust.
    Value: !GetAtt NodemaintenanceValidateRole.Arn
  ClusterId:
    Condition: HasClusterId
    Description: The UID of kube-system in the cluster that this stack serves.
    Value: !Ref ClusterId
