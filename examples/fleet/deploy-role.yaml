AWSTemplateFormatVersion: "2010-09-09"
Description: lambda-admission - the role as which GitHub Actions deploys to one EKS cluster

Parameters:
  Repository:
    Type: String
    AllowedPattern: "[\\w.-]+/[\\w.-]+|[\\w.-]+@[0-9]+/[\\w.-]+@[0-9]+"
    Description: >-
      OWNER/NAME of the repository that holds the policies. If its tokens have an immutable subject,
      OWNER@ID/NAME@ID also keeps out a later repository of the same name.
  ClusterName:
    Type: String
    Description: The EKS cluster. It also names the GitHub environment, and the stack admission-NAME.
  HostedZoneId:
    Type: String
    Default: "*"
    Description: The zone in which it may change the records of a custom domain.

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRoleWithWebIdentity
            Principal:
              Federated: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/token.actions.githubusercontent.com
            Condition:
              StringEquals:
                token.actions.githubusercontent.com:aud: sts.amazonaws.com
              StringLike:
                token.actions.githubusercontent.com:sub:
                  - !Sub repo:${Repository}:environment:${ClusterName}
                  # The immutable subject, which repositories made since 15 July 2026 send.
                  - !Sub
                    - repo:${Owner}@*/${Name}@*:environment:${ClusterName}
                    - Owner: !Select [0, !Split [/, !Ref Repository]]
                      Name: !Select [1, !Split [/, !Ref Repository]]
      Policies:
        - PolicyName: deploy
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # The stack, its candidate and their nested stacks, and the SAM CLI's bucket.
              - Effect: Allow
                Action: cloudformation:*
                Resource:
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/admission-${ClusterName}*
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/aws-sam-cli-managed-default/*
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:aws:transform/*
              - Effect: Allow
                Action: s3:*
                Resource: !Sub arn:${AWS::Partition}:s3:::aws-sam-cli-managed-default-*
              - Effect: Allow
                Action: [lambda:ListTags, lambda:TagResource, lambda:UntagResource]
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:*
              - Effect: Allow
                Action: lambda:*
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:admission-${ClusterName}-*
              # CloudFormation shortens the stack's name in the names that it makes up.
              - Effect: Allow
                Action:
                  - iam:CreateRole
                  - iam:DeleteRole
                  - iam:DeleteRolePolicy
                  - iam:GetRole
                  - iam:GetRolePolicy
                  - iam:ListAttachedRolePolicies
                  - iam:ListRolePolicies
                  - iam:PassRole
                  - iam:PutRolePolicy
                  - iam:TagRole
                  - iam:UntagRole
                  - iam:UpdateAssumeRolePolicy
                  - iam:UpdateRole
                  - iam:UpdateRoleDescription
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/admission-*
              # For Canary=true. SAM gives CodeDeploy a role with a managed policy.
              - Effect: Allow
                Action: [iam:AttachRolePolicy, iam:DetachRolePolicy]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/admission-*
                Condition:
                  ArnLike:
                    iam:PolicyARN: !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSCodeDeployRoleForLambda*
              - Effect: Allow
                Action: codedeploy:*
                Resource:
                  - !Sub arn:${AWS::Partition}:codedeploy:${AWS::Region}:${AWS::AccountId}:application:admission-*
                  - !Sub arn:${AWS::Partition}:codedeploy:${AWS::Region}:${AWS::AccountId}:deploymentgroup:admission-*
                  - !Sub arn:${AWS::Partition}:codedeploy:${AWS::Region}:${AWS::AccountId}:deploymentconfig:CodeDeployDefault.*
              # For DomainName. With an account's first domain, API Gateway makes a role for itself.
              - Effect: Allow
                Action: iam:CreateServiceLinkedRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/ops.apigateway.amazonaws.com/*
              - Effect: Allow
                Action: [route53:ChangeResourceRecordSets, route53:GetChange, route53:GetHostedZone, route53:ListResourceRecordSets]
                Resource:
                  - !Sub arn:${AWS::Partition}:route53:::hostedzone/${HostedZoneId}
                  - !Sub arn:${AWS::Partition}:route53:::change/*
              - Effect: Allow
                Action: events:*
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/admission-*
              - Effect: Allow
                Action: sqs:*
                Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:admission-*
              - Effect: Allow
                Action: secretsmanager:*
                Resource:
                  - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:PathSecret*
                  - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:Kubeconfig*
              - Effect: Allow
                Action: [eks:DescribeCluster, eks:*AccessEntry, eks:ListAssociatedAccessPolicies, eks:TagResource, eks:UntagResource]
                Resource:
                  - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
                  - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:access-entry/${ClusterName}/*
              # These have no name that is known beforehand, or take none.
              - Effect: Allow
                Action:
                  - acm:AddTagsToCertificate
                  - acm:DeleteCertificate
                  - acm:DescribeCertificate
                  - acm:ListTagsForCertificate
                  - acm:RemoveTagsFromCertificate
                  - acm:RequestCertificate
                  - acm:UpdateCertificateOptions
                  - apigateway:*
                  - cloudwatch:*Alarm*
                  - cloudwatch:*Dashboard*
                  - cloudwatch:TagResource
                  - cloudwatch:UntagResource
                  - cloudwatch:ListTagsForResource
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeSecurityGroups
                  - ec2:DescribeSubnets
                  - ec2:DescribeVpcs
                  - ec2:GetSecurityGroupsForVpc
                  - lambda:*EventSourceMapping
                  - lambda:GetAccountSettings
                  - logs:*
                  - secretsmanager:GetRandomPassword
                Resource: "*"

  # It writes webhook configurations, policies and RBAC, and audits whatever a policy matches.
  AccessEntry:
    Type: AWS::EKS::AccessEntry
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt Role.Arn
      AccessPolicies:
        - PolicyArn: !Sub arn:${AWS::Partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy
          AccessScope: {Type: cluster}

Outputs:
  RoleArn:
    Description: For the GitHub environment's variable AWS_ROLE.
    Value: !GetAtt Role.Arn
