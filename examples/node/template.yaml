AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A Node.js function as the Taskmill type slugify.

Parameters:
  Core:
    Type: String
    Default: taskmill
    Description: The name of the Taskmill stack, in this account and region.

Resources:
  Slugify:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: nodejs24.x
      Architectures: [arm64]
      CodeUri: .
      Handler: index.handler
      Timeout: 10
      # The tag lets that stack invoke the function, whatever its name.
      Tags:
        taskmill: !Ref Core
      RecursiveLoop: Allow
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 120
        DestinationConfig:
          OnSuccess:
            Type: Lambda
            Destination: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Core}-monitor
          OnFailure:
            Type: Lambda
            Destination: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Core}-monitor

  SlugifyType:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Name: !Sub /taskmill/${Core}/types/slugify
      Value: !Sub |
        {
          "function": "${Slugify}",
          "protocol": "plain",
          "max_attempts": 5,
          "input_schema": {
            "type": "object",
            "required": ["title"],
            "properties": {"title": {"type": "string"}}
          }
        }
