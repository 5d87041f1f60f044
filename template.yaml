AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Taskmill, a serverless task scheduler.

# `taskmill dev` reads its functions, routes, table and types from this file too.

Parameters:
  AllowedHosts:
    Type: String
    Default: ""
    Description: Hosts that the http type and webhooks may reach, separated by commas.
  MaxJobDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 7, 14, 30, 90, 365]
    Description: A job that has not ended this many days after its submission fails as expired.
  RetentionDays:
    Type: Number
    Default: 14
    AllowedValues: [1, 7, 14, 30, 90, 365]
    Description: The fewest days for which a job is kept after its end.
  LogRetentionDays:
    Type: Number
    Default: 14
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
    Description: Days for which logs are kept.
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
    Description: The functions' processor. One build serves both.
  ApiRateLimit:
    Type: Number
    Default: 500
    MinValue: 1
    Description: Requests a second that each route takes before it answers 429.
  ApiBurstLimit:
    Type: Number
    Default: 0
    MinValue: 0
    Description: >-
      Requests that each route takes at once. 0 means as many as ApiRateLimit. Set it if that is
      above the account's burst quota, which is 5000 in most regions.
  WarmWriteUnits:
    Type: String
    Default: ""
    AllowedPattern: "([4-9][0-9]{3}|[1-9][0-9]{4,})?"
    ConstraintDescription: must be empty, or a whole number from 4000 up without commas
    Description: >-
      Write units a second to make the table and each index ready for. AWS bills a rise once, and it
      cannot be undone. Empty leaves them to grow from 4000 with use, for free.
  ReservedConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: >-
      Concurrency set aside for each of the five core functions, which is also the most that each
      gets. 0 reserves none, as a new account must.
  Tracing:
    Type: String
    Default: Disabled
    AllowedValues: [Disabled, Active]
    Description: Active sends traces to X-Ray.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+)?"
    ConstraintDescription: must be empty or the ARN of a standard SNS topic
    Description: An SNS topic for alarms. Without one, no alarm is made.
  AlarmInvocationsPerMinute:
    Type: Number
    Default: 20000
    MinValue: 1
    Description: Scheduler invocations a minute, held for 15 minutes, that count as a runaway.
  HttpSubnetIds:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
    ConstraintDescription: must be empty or subnet ids, separated by commas without spaces
    Description: Subnets in which the http type runs, to reach private services.
  HttpSecurityGroupIds:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
    ConstraintDescription: must be empty or security group ids, separated by commas without spaces
    Description: The security groups that go with HttpSubnetIds.

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref HttpSubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref HttpSecurityGroupIds, ""]]
        AssertDescription: HttpSubnetIds needs HttpSecurityGroupIds.

Conditions:
  HasAlarms: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasBurst: !Not [!Equals [!Ref ApiBurstLimit, 0]]
  HasReserve: !Not [!Equals [!Ref ReservedConcurrency, 0]]
  HasTracing: !Equals [!Ref Tracing, Active]
  HasVpc: !And
    - !Not [!Equals [!Ref HttpSubnetIds, ""]]
    - !Not [!Equals [!Ref HttpSecurityGroupIds, ""]]
  HasWarmth: !Not [!Equals [!Ref WarmWriteUnits, ""]]

Mappings:
  # For the folders with no number, by MaxJobDays and then RetentionDays. It is never under 54, and
  # more only for the blobs of release 0.1.0, which used these folders whatever the parameters were.
  BlobDays:
    "1": {"1": 54, "7": 54, "14": 54, "30": 54, "90": 101, "365": 376}
    "7": {"1": 54, "7": 54, "14": 54, "30": 54, "90": 107, "365": 382}
    "14": {"1": 54, "7": 54, "14": 54, "30": 54, "90": 114, "365": 389}
    "30": {"1": 54, "7": 54, "14": 54, "30": 70, "90": 130, "365": 405}
    "90": {"1": 101, "7": 107, "14": 114, "30": 130, "90": 190, "365": 465}
    "365": {"1": 376, "7": 382, "14": 389, "30": 405, "90": 465, "365": 740}

Globals:
  Function:
    Runtime: python3.13
    Architectures: [!Ref Architecture]
    Layers: [!Ref Layer]
    Tracing: !Ref Tracing
    LoggingConfig:
      LogGroup: !Ref Logs
      LogFormat: JSON
      ApplicationLogLevel: INFO
      # Lambda's own lines about each invocation would cost more than everything that we log.
      SystemLogLevel: WARN
    Environment:
      Variables:
        TASKMILL_STACK: !Ref AWS::StackName
        TASKMILL_TABLE: !Ref Table
        TASKMILL_BUCKET: !Ref Bucket
        TASKMILL_MAX_JOB_DAYS: !Ref MaxJobDays
        TASKMILL_RETENTION_DAYS: !Ref RetentionDays
        TASKMILL_ALLOWED_HOSTS: !Ref AllowedHosts
        # Otherwise pydantic searches every package for plugins at a cold start. The layer has none.
        PYDANTIC_DISABLE_PLUGINS: __all__
        # `sam local` can override only a variable that is declared. Empty means AWS itself.
        AWS_ENDPOINT_URL: ""
        AWS_ENDPOINT_URL_LAMBDA: ""

Resources:
  # --- State. It outlives the stack, unless the stack's first deploy fails.

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: queue, AttributeType: S}
        - {AttributeName: due, AttributeType: "N"}
        - {AttributeName: listing, AttributeType: S}
        - {AttributeName: created_at, AttributeType: "N"}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: queue
          KeySchema:
            - {AttributeName: queue, KeyType: HASH}
            - {AttributeName: due, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
          WarmThroughput:
            !If [HasWarmth, {WriteUnitsPerSecond: !Ref WarmWriteUnits}, !Ref AWS::NoValue]
        - IndexName: listing
          KeySchema:
            - {AttributeName: listing, KeyType: HASH}
            - {AttributeName: created_at, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
          WarmThroughput:
            !If [HasWarmth, {WriteUnitsPerSecond: !Ref WarmWriteUnits}, !Ref AWS::NoValue]
      WarmThroughput: !If [HasWarmth, {WriteUnitsPerSecond: !Ref WarmWriteUnits}, !Ref AWS::NoValue]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      # False still encrypts, with DynamoDB's own key, which is free. Keep the line: CloudFormation
      # can change a table from true to false, but fails the update if the property is removed.
      SSESpecification: {SSEEnabled: false}

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          # A blob is kept for MaxJobDays + RetentionDays + 10 days, as they were when its job or
          # upload was made. Its folder gives that number, unless it is the default of 54.
          - Status: Enabled
            Prefix: jobs/
            ExpirationInDays: !FindInMap [BlobDays, !Ref MaxJobDays, !Ref RetentionDays]
          - Status: Enabled
            Prefix: uploads/
            ExpirationInDays: !FindInMap [BlobDays, !Ref MaxJobDays, !Ref RetentionDays]
          - {Status: Enabled, Prefix: jobs-12/, ExpirationInDays: 12}
          - {Status: Enabled, Prefix: jobs-18/, ExpirationInDays: 18}
          - {Status: Enabled, Prefix: jobs-24/, ExpirationInDays: 24}
          - {Status: Enabled, Prefix: jobs-25/, ExpirationInDays: 25}
          - {Status: Enabled, Prefix: jobs-31/, ExpirationInDays: 31}
          - {Status: Enabled, Prefix: jobs-38/, ExpirationInDays: 38}
          - {Status: Enabled, Prefix: jobs-41/, ExpirationInDays: 41}
          - {Status: Enabled, Prefix: jobs-47/, ExpirationInDays: 47}
          - {Status: Enabled, Prefix: jobs-70/, ExpirationInDays: 70}
          - {Status: Enabled, Prefix: jobs-101/, ExpirationInDays: 101}
          - {Status: Enabled, Prefix: jobs-107/, ExpirationInDays: 107}
          - {Status: Enabled, Prefix: jobs-114/, ExpirationInDays: 114}
          - {Status: Enabled, Prefix: jobs-130/, ExpirationInDays: 130}
          - {Status: Enabled, Prefix: jobs-190/, ExpirationInDays: 190}
          - {Status: Enabled, Prefix: jobs-376/, ExpirationInDays: 376}
          - {Status: Enabled, Prefix: jobs-382/, ExpirationInDays: 382}
          - {Status: Enabled, Prefix: jobs-389/, ExpirationInDays: 389}
          - {Status: Enabled, Prefix: jobs-405/, ExpirationInDays: 405}
          - {Status: Enabled, Prefix: jobs-465/, ExpirationInDays: 465}
          - {Status: Enabled, Prefix: jobs-740/, ExpirationInDays: 740}
          - {Status: Enabled, Prefix: uploads-12/, ExpirationInDays: 12}
          - {Status: Enabled, Prefix: uploads-18/, ExpirationInDays: 18}
          - {Status: Enabled, Prefix: uploads-24/, ExpirationInDays: 24}
          - {Status: Enabled, Prefix: uploads-25/, ExpirationInDays: 25}
          - {Status: Enabled, Prefix: uploads-31/, ExpirationInDays: 31}
          - {Status: Enabled, Prefix: uploads-38/, ExpirationInDays: 38}
          - {Status: Enabled, Prefix: uploads-41/, ExpirationInDays: 41}
          - {Status: Enabled, Prefix: uploads-47/, ExpirationInDays: 47}
          - {Status: Enabled, Prefix: uploads-70/, ExpirationInDays: 70}
          - {Status: Enabled, Prefix: uploads-101/, ExpirationInDays: 101}
          - {Status: Enabled, Prefix: uploads-107/, ExpirationInDays: 107}
          - {Status: Enabled, Prefix: uploads-114/, ExpirationInDays: 114}
          - {Status: Enabled, Prefix: uploads-130/, ExpirationInDays: 130}
          - {Status: Enabled, Prefix: uploads-190/, ExpirationInDays: 190}
          - {Status: Enabled, Prefix: uploads-376/, ExpirationInDays: 376}
          - {Status: Enabled, Prefix: uploads-382/, ExpirationInDays: 382}
          - {Status: Enabled, Prefix: uploads-389/, ExpirationInDays: 389}
          - {Status: Enabled, Prefix: uploads-405/, ExpirationInDays: 405}
          - {Status: Enabled, Prefix: uploads-465/, ExpirationInDays: 465}
          - {Status: Enabled, Prefix: uploads-740/, ExpirationInDays: 740}
          - Status: Enabled
            # An upload is an incomplete one until a job names it.
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {aws:SecureTransport: "false"}

  # --- What the functions share.

  Layer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      ContentUri: src/
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  # Only the aws type has it, so no other function's cold start grows.
  ModelsLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
    Properties:
      LayerName: !Sub ${AWS::StackName}-models
      ContentUri: src/
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  # One group, so that one query follows a job through every function.
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      # Longer than the longest delay. A timer that keeps failing is dropped: ticks do its work.
      MessageRetentionPeriod: 1200

  # What the generator could not take of the events sent to it asynchronously or through a queue.
  FailedEvents:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # --- The API.

  Api:
    Type: AWS::Serverless::HttpApi
    DependsOn: Authorizer
    Properties:
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !If [HasBurst, !Ref ApiBurstLimit, !Ref ApiRateLimit]
      Auth:
        DefaultAuthorizer: Key
        Authorizers:
          Key:
            # Not !GetAtt, with which `sam local` skips an authorizer whose name is a !Sub.
            FunctionArn: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-authorizer
            AuthorizerPayloadFormatVersion: "2.0"
            EnableSimpleResponses: true
            EnableFunctionDefaultPermissions: true
            Identity:
              Headers: [Authorization]
              # The cache holds a key's scope, not a verdict: each route checks the scope itself.
              ReauthorizeEvery: 60

  Authorizer:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-authorizer
      CodeUri: functions/
      Handler: gateway.authorizer.handle
      MemorySize: 512
      Timeout: 10
      ReservedConcurrentExecutions: !If [HasReserve, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: dynamodb:GetItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [key]}

  Gateway:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-gateway
      CodeUri: functions/
      Handler: gateway.app.handle
      MemorySize: 512
      Timeout: 60
      ReservedConcurrentExecutions: !If [HasReserve, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      Policies:
        # Cancelling a small job settles its tasks before the reply.
        - !Ref EnginePolicy
        - !Ref RegistryPolicy
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [schedule, event#*]}
            # To say who holds a lock, and to hand an event out before it is deleted.
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [lock#*, waiter#lock#*, waiter#event#*]}
            # To leave a schedule's lock with its running job when the schedule is deleted.
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [lock#*, waiter#lock#*]}
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [workflow, workflow#*]}
            # To mark a workflow as deleted.
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [workflow]}
            # To warn of a schedule or a workflow that would call AWS and has no role.
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/roles/*
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !Sub ${Table.Arn}/index/listing
      Events:
        # API Gateway prefers a full match, so the generator's routes win over this one.
        Keyed:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: ANY, Path: "/v1/{proxy+}"}
        Callback:
          Type: HttpApi
          Properties:
            {ApiId: !Ref Api, Method: ANY, Path: "/v1/callbacks/{token}", Auth: {Authorizer: NONE}}
        Health:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /healthz, Auth: {Authorizer: NONE}}
        OpenApi:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /openapi.json, Auth: {Authorizer: NONE}}
        Dashboard:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /, Auth: {Authorizer: NONE}}
        TaskTokens:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /, Auth: {Authorizer: NONE}}
        Static:
          Type: HttpApi
          Properties:
            {ApiId: !Ref Api, Method: GET, Path: "/static/{name}", Auth: {Authorizer: NONE}}

  Generator:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-generator
      CodeUri: functions/
      Handler: generator.app.handle
      MemorySize: 512
      Timeout: 60
      # A handler may submit its own successor, which Lambda would cut off as a loop.
      RecursiveLoop: Allow
      Environment:
        Variables:
          TASKMILL_FAILED_EVENTS_URL: !Ref FailedEvents
      ReservedConcurrentExecutions: !If [HasReserve, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FailedEvents.Arn}
      Policies:
        - !Ref HandlerPolicy
        - !Ref RegistryPolicy
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [job#*, schedule, event#*, lock#*, burst#*]}
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [waiter#lock#*]}
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [workflow, workflow#*]}
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [tally#*]}
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:ListMultipartUploadParts]
              Resource: !Sub ${Bucket.Arn}/uploads*
            - Effect: Allow
              Action: s3:ListBucketMultipartUploads
              Resource: !GetAtt Bucket.Arn
            # To refuse a job that would call AWS and has no role.
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/roles/*
      Events:
        Submit:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/jobs}
        Retry:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/jobs/{id}/retry"}
        Upload:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/uploads}
        SendEvent:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/events}
        SaveSchedule:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/schedules/{name}"}
        ChangeSchedule:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PATCH, Path: "/v1/schedules/{name}"}
        SaveWorkflow:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/workflows/{name}"}
        RunSchedule:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/schedules/{name}/run"}

  # --- The scheduler and the monitor. Each takes on work for 40 s, then hands the rest on.
  # Scheduler, handler, scheduler is a loop to Lambda, which would cut it after 16 rounds.

  Scheduler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-scheduler
      CodeUri: functions/
      Handler: scheduler.app.handle
      MemorySize: 512
      Timeout: 150
      RecursiveLoop: Allow
      ReservedConcurrentExecutions: !If [HasReserve, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      Environment:
        Variables:
          TASKMILL_QUEUE_URL: !Ref Queue
          TASKMILL_API_URL: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 300
      Policies:
        - !Ref EnginePolicy
        - !Ref RegistryPolicy
        - !Ref AssumePolicy
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [workflow, workflow#*]}
            # Every kind again, because one statement must cover all the keys of a batch.
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [job#*, task#*, limit#*, slot#*, waiter#*, event#*, lock#*, burst#*, schedule, type]
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [limit#*, waiter#*, event#*, lock#*, burst#*, schedule, timer]
            - Effect: Allow
              Action: dynamodb:DeleteItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [limit#*, slot#*]}
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:ListMultipartUploadParts]
              Resource: !Sub ${Bucket.Arn}/uploads*
            - Effect: Allow
              Action: s3:ListBucketMultipartUploads
              Resource: !GetAtt Bucket.Arn
            - Effect: Allow
              Action: [sqs:SendMessage, sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
              Resource: !GetAtt Queue.Arn
      Events:
        Tick:
          Type: Schedule
          Properties: {Schedule: rate(1 minute)}

  # Not an SQS event of the function, for which SAM would let its role read every queue.
  Timers:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Scheduler
      EventSourceArn: !GetAtt Queue.Arn
      # The most without a batching window, with which Lambda may hold a lone timer for 20 s.
      BatchSize: 10

  Monitor:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-monitor
      CodeUri: functions/
      Handler: monitor.app.handle
      MemorySize: 256
      Timeout: 150
      RecursiveLoop: Allow
      ReservedConcurrentExecutions: !If [HasReserve, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      # Lambda's retries stay on: a destination record is the only copy of a plain Lambda's result.
      Policies:
        - !Ref EnginePolicy
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {dynamodb:LeadingKeys: [timer]}
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-monitor
      Events:
        Tick:
          Type: Schedule
          Properties: {Schedule: rate(1 minute)}

  # --- The built-in types. A handler in any other stack is declared the same way.

  EchoHandler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-task-echo
      CodeUri: functions/
      Handler: handlers.echo.app.handle
      MemorySize: 256
      Timeout: 30
      RecursiveLoop: Allow
      Policies: [!Ref HandlerPolicy]
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 120
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt Monitor.Arn}

  EchoType:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/types/echo
      Value: !Sub '{"function": "${EchoHandler}"}'

  ApprovalHandler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-task-approval
      CodeUri: functions/
      Handler: handlers.approval.app.handle
      MemorySize: 256
      Timeout: 30
      RecursiveLoop: Allow
      Policies: [!Ref HandlerPolicy]
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 120
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt Monitor.Arn}

  ApprovalType:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/types/approval
      Value: !Sub '{"function": "${ApprovalHandler}"}'

  HttpHandler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-task-http
      CodeUri: functions/
      Handler: handlers.http.app.handle
      # A reply of 10 MB can take 380 MB to parse.
      MemorySize: 512
      Timeout: 900
      RecursiveLoop: Allow
      Role: !GetAtt HttpRole.Arn
      VpcConfig: !If
        - HasVpc
        - SubnetIds: !Split [",", !Ref HttpSubnetIds]
          SecurityGroupIds: !Split [",", !Ref HttpSecurityGroupIds]
        - !Ref AWS::NoValue
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 120
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt Monitor.Arn}

  # Written out, because SAM's own would hold all the VPC rights even without a VPC.
  HttpRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Ref HandlerPolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
        - !If
          - HasVpc
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
          - !Ref AWS::NoValue
        - !If
          - HasTracing
          - !Sub arn:${AWS::Partition}:iam::aws:policy/AWSXRayDaemonWriteAccess
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: Http
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Monitor.Arn
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/secrets/*
              - Effect: Deny
                Action: ssm:GetParameter
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/secrets/taskmill.*
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/secrets/namespaces/*/taskmill.*
              # Even without a VPC: Lambda deletes the function's network interface with this role,
              # up to 20 minutes after the function has left its subnets.
              - Effect: Allow
                Action: [ec2:DescribeNetworkInterfaces, ec2:DeleteNetworkInterface]
                Resource: "*"
              # Only calls from the function's code carry this key, so Lambda itself is not denied.
              - Effect: Deny
                Action: ec2:*
                Resource: "*"
                Condition:
                  ArnEquals:
                    lambda:SourceFunctionArn: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-task-http

  HttpType:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/types/http
      Value: !Sub '{"function": "${HttpHandler}"}'

  AwsHandler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-task-aws
      CodeUri: functions/
      Handler: handlers.aws.app.handle
      # SAM puts it after the layer of Globals, and Lambda lays later layers over earlier ones.
      Layers: [!Ref ModelsLayer]
      MemorySize: 512
      Timeout: 900
      RecursiveLoop: Allow
      Role: !GetAtt AwsRole.Arn
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 120
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt Monitor.Arn}

  AwsType:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/types/aws
      Value: !Sub '{"function": "${AwsHandler}"}'

  # It reports and assumes. Every call that a job asks for is made under the assumed role.
  AwsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Ref HandlerPolicy
        - !Ref AssumePolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
        - !If
          - HasTracing
          - !Sub arn:${AWS::Partition}:iam::aws:policy/AWSXRayDaemonWriteAccess
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: Crashes
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Monitor.Arn

  WebhookHandler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-task-webhook
      CodeUri: functions/
      Handler: handlers.webhook.app.handle
      MemorySize: 256
      Timeout: 60
      RecursiveLoop: Allow
      Policies:
        - !Ref HandlerPolicy
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: ssm:GetParameter
              Resource:
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/secrets/taskmill.webhook
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/secrets/namespaces/*/taskmill.webhook
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 120
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt Monitor.Arn}

  WebhookType:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/types/taskmill.webhook
      Value: !Sub '{"function": "${WebhookHandler}"}'

  # Runs the tasks of `taskmill doctor`, and nothing else.
  DoctorHandler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-task-doctor
      CodeUri: functions/
      Handler: handlers.doctor.app.handle
      MemorySize: 256
      Timeout: 60
      RecursiveLoop: Allow
      Policies: [!Ref HandlerPolicy]
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 120
        DestinationConfig:
          OnFailure: {Type: Lambda, Destination: !GetAtt Monitor.Arn}

  DoctorType:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/types/taskmill.doctor
      Value: !Sub '{"function": "${DoctorHandler}"}'

  # --- Rights that several roles share. No role can write a key. Roles spell the scheduler's ARN
  # out, because the scheduler depends on the API and a reference would be circular.

  HandlerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike: {dynamodb:LeadingKeys: [job#*, task#*]}
          # For task.item_errors: a batch's tally says which pages of its items have a failure.
          - Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike: {dynamodb:LeadingKeys: [tally#*]}
          - Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:UpdateItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike: {dynamodb:LeadingKeys: [task#*]}
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/jobs*
          # Without it, S3 answers 403 and not 404 for a missing blob.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-scheduler

  RegistryPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ssm:GetParameter, ssm:GetParametersByPath]
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/types
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/types/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike: {dynamodb:LeadingKeys: [type]}
          # A function is a handler by its name or, if it already has another, by a tag.
          - Effect: Allow
            Action: [lambda:GetFunctionConfiguration, lambda:InvokeFunction]
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-task-*
          - Effect: Allow
            Action: [lambda:GetFunctionConfiguration, lambda:InvokeFunction]
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:*
            Condition:
              StringEquals: {aws:ResourceTag/taskmill: !Ref AWS::StackName}

  # What it takes to settle a task.
  EnginePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [job#*, task#*, tally#*, slot#*, timer, type]
          - Effect: Allow
            Action: dynamodb:Query
            Resource: !Sub ${Table.Arn}/index/queue
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike: {dynamodb:LeadingKeys: [job#*, task#*, slot#*]}
          - Effect: Allow
            Action: dynamodb:UpdateItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike: {dynamodb:LeadingKeys: [tally#*]}
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike: {dynamodb:LeadingKeys: [waiter#*]}
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/jobs*
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-scheduler

  # What it takes to call AWS for a job, under the role that an administrator has named.
  AssumePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/${AWS::StackName}/roles/*
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/taskmill/*

  # No role holds this. It is given each time a job's role is assumed, and the session then has
  # only what both allow. So even a role that may do anything cannot touch this stack.
  SessionPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Path: /taskmill/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "*", Resource: "*"}
          # Another role's keys would not be bound by this policy.
          - {Effect: Deny, Action: sts:AssumeRole, Resource: "*"}
          - Effect: Deny
            Action: "*"
            Resource:
              - !GetAtt Table.Arn
              - !Sub ${Table.Arn}/*
              - !GetAtt Bucket.Arn
              - !Sub ${Bucket.Arn}/*
              - !GetAtt Queue.Arn
              - !GetAtt FailedEvents.Arn
              - !GetAtt Logs.Arn
              - !GetAtt SchedulerTick.Arn
              - !GetAtt MonitorTick.Arn
              - !Ref AWS::StackId
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${Timers}
              - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/apis/${Api}*
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill/*
              # A recursive read of a path gives all that is below it, whatever is denied there.
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/taskmill
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-authorizer
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-authorizer:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-gateway
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-gateway:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-generator
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-generator:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-scheduler
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-scheduler:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-monitor
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-monitor:*
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-task-*
              - !GetAtt AuthorizerRole.Arn
              - !GetAtt GatewayRole.Arn
              - !GetAtt GeneratorRole.Arn
              - !GetAtt SchedulerRole.Arn
              - !GetAtt MonitorRole.Arn
              - !GetAtt EchoHandlerRole.Arn
              - !GetAtt ApprovalHandlerRole.Arn
              - !GetAtt WebhookHandlerRole.Arn
              - !GetAtt DoctorHandlerRole.Arn
              - !GetAtt HttpRole.Arn
              - !GetAtt AwsRole.Arn
              - !Ref HandlerPolicy
              - !Ref RegistryPolicy
              - !Ref EnginePolicy
              - !Ref AssumePolicy
              # This policy itself, and the jobs' roles.
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/taskmill/*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/taskmill/*
          # A handler that is known by its tag can write to the table too.
          - Effect: Deny
            Action: lambda:*
            Resource: "*"
            Condition:
              StringEquals: {aws:ResourceTag/taskmill: !Ref AWS::StackName}

  SessionPolicyAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/roles/session-policy
      Value: !Ref SessionPolicy

  # --- Alarms. docs/runbook.md says what to do about each.

  SchedulerStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: For ten minutes, the scheduler's timer has not fired or no run has succeeded.
      Metrics:
        - {Id: alive, Expression: ticks * (runs - errors)}
        - Id: ticks
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Events
              MetricName: Invocations
              Dimensions: [{Name: RuleName, Value: !Ref SchedulerTick}]
        - Id: runs
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Invocations
              Dimensions: [{Name: FunctionName, Value: !Ref Scheduler}]
        - Id: errors
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref Scheduler}]
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopicArn]

  MonitorStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: For ten minutes, the monitor's timer has not fired or no run has succeeded.
      Metrics:
        - {Id: alive, Expression: ticks * (runs - errors)}
        - Id: ticks
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Events
              MetricName: Invocations
              Dimensions: [{Name: RuleName, Value: !Ref MonitorTick}]
        - Id: runs
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Invocations
              Dimensions: [{Name: FunctionName, Value: !Ref Monitor}]
        - Id: errors
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref Monitor}]
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopicArn]

  OverdueAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: Work has been more than five minutes overdue.
      Namespace: Taskmill
      MetricName: OverdueSeconds
      Dimensions: [{Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

  ZombiesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A handler died, or was silent past its timeout.
      Namespace: Taskmill
      MetricName: Zombies
      Dimensions: [{Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

  FailedEventsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: An event made no job, and waits in the queue FailedEvents.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailedEvents.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

  RefusedMessagesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A queue's message held no valid job, and went to the queue FailedEvents.
      Namespace: Taskmill
      MetricName: RefusedMessages
      Dimensions: [{Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

  RunawayAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: The scheduler is invoked more often than expected.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Ref Scheduler}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 15
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref AlarmInvocationsPerMinute
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

  # --- How other stacks find this one. An export could never change while in use.

  TableAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/table
      Value: !Ref Table

  BucketAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/bucket
      Value: !Ref Bucket

  LogsAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/log-group
      Value: !Ref Logs

  HandlerPolicyAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/handler-policy
      Value: !Ref HandlerPolicy

  # A stack that feeds the generator from a queue gives this role the right to read that queue.
  GeneratorRoleAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/generator-role
      Value: !Ref GeneratorRole

  # A role for jobs trusts these two.
  AwsRoleAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/aws-role
      Value: !GetAtt AwsRole.Arn

  SchedulerRoleAddress:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${AWS::StackName}/scheduler-role
      Value: !GetAtt SchedulerRole.Arn

Outputs:
  ApiUrl:
    Description: The value for TASKMILL_URL, and the dashboard's address.
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  TableName:
    Value: !Ref Table
  BucketName:
    Value: !Ref Bucket
  FailedEventsUrl:
    Value: !Ref FailedEvents
  LogGroupName:
    Value: !Ref Logs
