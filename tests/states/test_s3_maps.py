"""A Distributed Map from S3 to S3, on moto."""

import gzip
import json

import boto3
import pytest

from taskmill.client import Invalid
from taskmill.testing import retry_job, run_job
from tests.states.driver import chain
from tests.states.test_runs import Declined, call, catching, document, each
from tests.support.aws import fresh_name, running_moto


@pytest.fixture(scope="module")
def moto():
    with running_moto() as url:
        yield url


class Bucket:
    def __init__(self, url):
        self.url, self.name = url, fresh_name()
        self.s3 = boto3.Session("key", "secret", region_name="us-east-1").client(
            "s3", endpoint_url=url
        )
        self.s3.create_bucket(Bucket=self.name)

    def put(self, key, body):
        self.s3.put_object(Bucket=self.name, Key=key, Body=body)

    def json(self, key):
        return json.load(self.s3.get_object(Bucket=self.name, Key=key)["Body"])

    def reader(self, key):
        return {
            "Resource": "arn:aws:states:::s3:getObject",
            "ReaderConfig": {"InputType": "CSV", "CSVHeaderLocation": "FIRST_ROW"},
            "Parameters": {"Bucket": self.name, "Key": key},
        }

    def writer(self, name=None):
        place = {"Bucket": name or self.name, "Prefix": "out"}
        return {"Resource": "arn:aws:states:::s3:putObject", "Parameters": place}

    def run(self, definition, f, input=None):
        return run_job(document(definition, input, ["f"]), {"f": f}, aws_endpoint=self.url)


@pytest.fixture
def bucket(moto):
    return Bucket(moto)


def total(task):
    numbers = [int(it["n"]) for it in task.input["Items"]]
    if 13 in numbers:
        raise Declined("unlucky")
    return sum(numbers)


def test_items_come_from_a_file_and_results_go_to_files(bucket):
    bucket.put("in.csv.gz", gzip.compress("\n".join(["n", *map(str, range(1050))]).encode()))
    options = {"ItemBatcher": {"MaxItemsPerBatch": 10}, "ToleratedFailurePercentage": 1}
    state = each(call("f"), True, ItemReader=bucket.reader("in.csv.gz"), **options)
    job = bucket.run(chain(state | {"ResultWriter": bucket.writer()}), total)
    files = bucket.json(job.result["ResultWriterDetails"]["Key"])["ResultFiles"]
    [succeeded], [failed] = (
        [bucket.json(it["Key"]) for it in files[it]] for it in ("SUCCEEDED", "FAILED")
    )
    assert sum(int(it["Output"]) for it in succeeded) == sum(range(1050)) - sum(range(10, 20))
    assert [(it["Error"], json.loads(it["Input"])["Items"][0]) for it in failed] == [
        ("Declined", {"n": "10"})
    ]
    assert (files["PENDING"], len({it["Name"] for it in succeeded})) == ([], 104)


def test_a_listing_gives_each_object(bucket):
    for key in ("in/a", "in/b", "other"):
        bucket.put(key, b"1")
    parameters = {"Bucket": bucket.name, "Prefix": "in/"}
    reader = {"Resource": "arn:aws:states:::s3:listObjectsV2", "Parameters": parameters}
    job = bucket.run(chain(each(call("f"), True, ItemReader=reader)), lambda it: it.input["Key"])
    assert job.result == ["in/a", "in/b"]


def test_a_file_that_is_missing_is_an_error_to_catch(bucket):
    job = bucket.run(catching(each(call("f"), True, ItemReader=bucket.reader("none.csv"))), total)
    assert (job.result["Error"], "NoSuchKey" in job.result["Cause"]) == (
        "States.ItemReaderFailed",
        True,
    )


def test_after_a_writer_has_failed_a_retry_only_writes(bucket):
    calls, late = [], fresh_name()
    state = each(call("f"), True, ResultWriter=bucket.writer(late))
    job = bucket.run(chain(state), lambda task: calls.append(task.input), [1, 2])
    assert job.error.type == "States.ResultWriterFailed"
    bucket.s3.create_bucket(Bucket=late)
    assert (retry_job(job).result["ResultWriterDetails"]["Bucket"], calls) == (late, [1, 2])


@pytest.mark.parametrize("field", ["ItemReader", "ResultWriter"])
def test_a_map_that_uses_s3_is_refused_where_jobs_have_no_role(field):
    action = "listObjectsV2" if field == "ItemReader" else "putObject"
    place = {"Resource": f"arn:aws:states:::s3:{action}", "Parameters": {"Bucket": "files"}}
    processor = chain({}, prefix="item") | {"ProcessorConfig": {"Mode": "DISTRIBUTED"}}
    definition = chain({"Type": "Map", "ItemProcessor": processor, field: place})
    with pytest.raises(Invalid, match=r'State "s0" uses S3: .*aws_endpoint'):
        run_job({"machine": definition, "input": []})
