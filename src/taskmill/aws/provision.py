"""Making in an emulator what template.yaml makes on AWS. What exists is left alone."""

from typing import Any

from taskmill.aws import Clients, Resources
from taskmill.aws.errors import RequestFailed, request
from taskmill.aws.rows import SORTED_BY


def create(clients: Clients, stack: str) -> Resources:
    """The table, the bucket and the queues."""
    return Resources(
        stack,
        create_table(clients, stack),
        create_bucket(clients, f"{stack}-blobs".lower()),
        create_queue(clients, f"{stack}-timers"),
        create_queue(clients, f"{stack}-failed-events"),
    )


def create_table(clients: Clients, name: str) -> str:
    """Rows never expire in it: not every emulator has the call that turns expiry on."""
    try:
        with request("dynamodb:CreateTable"):
            clients.dynamodb.create_table(TableName=name, **table_definition())
    except RequestFailed as failure:
        if failure.code != "ResourceInUseException":
            raise
    with request("dynamodb:DescribeTable"):
        clients.dynamodb.get_waiter("table_exists").wait(
            TableName=name, WaiterConfig={"Delay": 1, "MaxAttempts": 60}
        )
    return name


def create_bucket(clients: Clients, name: str) -> str:
    with request("s3:CreateBucket"):
        clients.s3.create_bucket(Bucket=name)
    return name


def create_queue(clients: Clients, name: str) -> str:
    """Returns its URL."""
    with request("sqs:CreateQueue"):
        return clients.sqs.create_queue(QueueName=name)["QueueUrl"]


def table_definition() -> dict[str, Any]:
    """The table's shape, which is stored format. A test holds it equal to template.yaml's."""
    kinds = {"pk": "S", "sk": "S"}
    for index, number in SORTED_BY.items():
        kinds |= {index: "S", number: "N"}
    return {
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [
            {"AttributeName": name, "AttributeType": kind} for name, kind in kinds.items()
        ],
        "KeySchema": _key("pk", "sk"),
        "GlobalSecondaryIndexes": [
            {
                "IndexName": index,
                "KeySchema": _key(index, number),
                # Anything more would bill an index write for every write of the row.
                "Projection": {"ProjectionType": "KEYS_ONLY"},
            }
            for index, number in SORTED_BY.items()
        ],
    }


def _key(partition: str, sort: str) -> list[dict[str, str]]:
    return [
        {"AttributeName": partition, "KeyType": "HASH"},
        {"AttributeName": sort, "KeyType": "RANGE"},
    ]
