"""SDKs of services, against stand-ins on this machine."""

import hashlib
import io
import os
import tempfile

import boto3
import stripe
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import ClientError

from . import CLOSED, ENV, ORIGINS, failure


def boto3_s3():
    def use(origin):
        s3, bucket = boto3.client("s3", endpoint_url=origin), ENV["SCRATCH"] + origin[4].strip(":")
        s3.create_bucket(Bucket=bucket)
        for number in range(5):
            s3.put_object(Bucket=bucket, Key=f"reports/é {number}.csv", Body=b"a,b\n" * number, ContentType="text/csv")
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, PaginationConfig={"PageSize": 2})
        listed = [[(entry["Key"], entry["Size"]) for entry in page["Contents"]] for page in pages]
        try:
            s3.get_object(Bucket=bucket, Key="absent")
        except ClientError as error:
            missing = [type(error).__name__, error.response["ResponseMetadata"]["HTTPStatusCode"]]

        # The transfer manager works through pools of threads.
        in_parts = TransferConfig(multipart_threshold=5 << 20, multipart_chunksize=5 << 20)
        s3.upload_fileobj(io.BytesIO(bytes(range(256)) * 22_000), bucket, "large", Config=in_parts)
        with tempfile.TemporaryDirectory() as folder:
            s3.download_file(bucket, "large", path := os.path.join(folder, "large"))
            s3.upload_file(path, bucket, "copy")
        reply = s3.get_object(Bucket=bucket, Key="copy")
        return [listed, missing, reply["ContentLength"], hashlib.sha256(reply["Body"].read()).hexdigest()]

    unreachable = boto3.client("s3", endpoint_url=CLOSED, config=Config(retries={"max_attempts": 0}))
    return [use(ENV["S3_ORIGIN"]), use(ENV["S3_TLS_ORIGIN"]), failure(unreachable.list_buckets)]


def stripe_client():
    # It trusts only its own list, whatever the environment says.
    stripe.ca_bundle_path = ENV.get("SSL_CERT_FILE", stripe.ca_bundle_path)

    def use(origin):
        api = stripe.StripeClient("sk_test_dummy", base_addresses={"api": origin}).v1
        customer = api.customers.create({"email": "zoë@example.com", "metadata": {"plan": "gold"}})
        return [
            [customer.id, customer.email],
            [customer.id for customer in api.customers.list({"limit": 2}).auto_paging_iter()],
            failure(api.customers.retrieve, "cus_absent"),
            failure(api.payment_intents.create, {"amount": 100, "currency": "eur"}),
        ]

    return list(map(use, ORIGINS))
