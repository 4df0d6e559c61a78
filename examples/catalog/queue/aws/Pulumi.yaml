name: queue
runtime: yaml
description: An SQS queue, and an S3 bucket for messages that are too large for it

packages:
  aws:
    source: terraform-provider
    version: 1.1.2
    parameters: [hashicorp/aws, 6.46.0]

config:
  name:
    type: string
    description: The queue's name, which also starts the bucket's

resources:
  queue:
    type: aws:SqsQueue
    properties:
      name: ${name}
  bucket:
    type: aws:S3Bucket
    properties:
      # A bucket's name must be unique in all of AWS.
      bucketPrefix: ${name}-

outputs:
  url: ${queue.url}
  bucket: ${bucket.bucket}
