AWSTemplateFormatVersion: "2010-09-09"
# template.yaml nests this. For a cluster in another account, deploy it there by itself, and give
# its RoleArn to template.yaml as EksRoleArn.
Description: lambda-admission - the role as which nodemaintenance-validate reads an EKS cluster

Parameters:
  ClusterName:
    Type: String
    AllowedPattern: "[0-9A-Za-z][A-Za-z0-9_-]*"
    Description: The EKS cluster, in this account and region.
  FunctionRoleArn:
    Type: String
    AllowedPattern: "arn:[a-z-]+:iam::[0-9]{12}:role/[^*?]+"
    Description: >-
      The one role that may assume this one: arn:aws:iam::ACCOUNT:role/STACK-REGION-lookups.
      It need not exist yet.
  ExternalId:
    Type: String
    Default: ""
    Description: An external id that the caller must give.
  Group:
    Type: String
    AllowedValues: ["lambda-admission:readers", "lambda-admission:background"]
    Default: "lambda-admission:readers"
    Description: >-
      The second is for policy-background, whose FunctionRoleArn ends in STACK-REGION-writes. Give
      that stack's RoleArn to template.yaml as BackgroundEksRoleArn.
  CreateAccessEntry:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: False for a cluster in CONFIG_MAP mode, where aws-auth maps the role instead.

Conditions:
  HasExternalId: !Not [!Equals [!Ref ExternalId, ""]]
  MakesAccessEntry: !Equals [!Ref CreateAccessEntry, "true"]

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          # IAM refuses a principal that does not exist yet, and stops trusting one that is deleted
          # and made again. The account with a condition on the role has neither fault.
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              AWS: !Select [4, !Split [":", !Ref FunctionRoleArn]]
            Condition:
              ArnEquals:
                aws:PrincipalArn: !Ref FunctionRoleArn
              StringEquals: !If
                - HasExternalId
                - sts:ExternalId: !Ref ExternalId
                - !Ref AWS::NoValue
      Policies:
        - PolicyName: find-the-cluster
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}

  # No access policy: what the group may do is in infra/rbac/.
  AccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: MakesAccessEntry
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt Role.Arn
      Type: STANDARD
      KubernetesGroups: [!Ref Group]

Outputs:
  RoleArn:
    Description: For template.yaml's EksRoleArn.
    Value: !GetAtt Role.Arn
