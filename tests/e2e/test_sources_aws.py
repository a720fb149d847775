"""boto3 in the sandbox, against a real MinIO, which verifies every signature."""
import json
import re
from urllib.parse import parse_qsl

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from world.lending import failed_launch
from world.servers import PREFIX, PROGRAMS, Minio

ENV = {"AWS_ACCESS_KEY_ID": Minio.KEY_ID, "AWS_SECRET_ACCESS_KEY": Minio.SECRET_KEY}
ROLE = {"role_arn": "arn:aws:iam::123456789012:role/app", "sts_url": Minio.URL}
PRELUDE = f"""
import io, os, boto3, botocore.config, botocore.exceptions
def client(**config):
    return boto3.client("s3", endpoint_url="{Minio.URL}", config=botocore.config.Config(
        retries={{"total_max_attempts": 1}}, **config))
s3 = client()
"""


@pytest.fixture
def minio(world):
    return Minio(world)


def sandbox(exeat, env=ENV, **settings):
    policy = exeat.policy(network={"allow": ["s3.test"]}, secrets={"AWS": {
        "from": {"aws": {"region": "us-east-1", **settings}}, "hosts": ["s3.test"]}})
    return exeat.sandbox(*policy, "--read", PREFIX, "-e", "AWS_EC2_METADATA_DISABLED=true", env=env)


def boto3(box, script):
    return box.output(PROGRAMS / "python3", "-I", "-c", PRELUDE + script)


def test_boto3_works_with_keys_that_it_never_sees(exeat, minio):
    box = sandbox(exeat)
    assert re.fullmatch("AKIA[A-Z2-7]{16}", box.env["AWS_ACCESS_KEY_ID"])
    keys = ["plain", "a b+c&d=e?f#g", "per%2Fcent%", "ünï/çödé/☃", "~!*'();:@$,[]", "dir/"]
    seen = json.loads(boto3(box, f"""
import json
s3.create_bucket(Bucket="box")
def round_trip(key, body):
    assert s3.get_object(Bucket="box", Key=key)["Body"].read() == body, key
for key in {keys!r}:
    body = b"" if key.endswith("/") else key.encode()
    s3.put_object(Bucket="box", Key=key, Body=body, Metadata={{"note": "two  spaces"}})
    round_trip(key, body)
pages = s3.get_paginator("list_objects_v2").paginate(Bucket="box", MaxKeys=2)
listed = [item["Key"] for page in pages for item in page.get("Contents", [])]
assert s3.list_objects_v2(Bucket="box", Prefix="a b+c&")["KeyCount"] == 1

forms = set()
def watch(request, **_):
    form = request.headers["X-Amz-Content-SHA256"].decode()
    forms.add("hash" if len(form) == 64 else form)
body = os.urandom(300_000)
for each, options in [
        (client(), {{"ChecksumAlgorithm": "CRC32"}}), (client(), {{"ChecksumAlgorithm": "SHA256"}}),
        *((client(request_checksum_calculation="when_required",
                  s3={{"payload_signing_enabled": signed}}), {{}}) for signed in (True, False))]:
    each.meta.events.register("before-send.s3.PutObject", watch)
    each.put_object(Bucket="box", Key="summed", Body=io.BytesIO(body), **options)
    round_trip("summed", body)

body = os.urandom(9 << 20)
s3.upload_fileobj(io.BytesIO(body), "box", "parts")
round_trip("parts", body)
s3.copy_object(Bucket="box", Key="copy", CopySource={{"Bucket": "box", "Key": {keys[1]!r}}})
s3.delete_objects(Bucket="box", Delete={{"Objects": [{{"Key": "copy"}}]}})
print(json.dumps([listed, sorted(forms), s3.head_object(Bucket="box", Key="parts")["ETag"]]))
"""))
    assert seen[0] == sorted(keys)
    assert seen[1] == ["STREAMING-UNSIGNED-PAYLOAD-TRAILER", "UNSIGNED-PAYLOAD", "hash"]
    assert seen[2].endswith('-2"')
    run = box.finish()
    everything = repr(box.env) + run.stdout + run.stderr + box.log.text
    assert Minio.KEY_ID not in everything and Minio.SECRET_KEY not in everything


def test_an_assumed_role_is_held_to_its_session_policy(exeat, minio):
    box = sandbox(exeat, **ROLE, session_policy=json.dumps({
        "Version": "2012-10-17", "Statement": [{
            "Effect": "Allow", "Action": ["s3:*"],
            "Resource": ["arn:aws:s3:::mine", "arn:aws:s3:::mine/*"]}]}))
    assert boto3(box, """
s3.create_bucket(Bucket="mine")
s3.put_object(Bucket="mine", Key="k", Body=b"stored")
print(s3.get_object(Bucket="mine", Key="k")["Body"].read().decode())
try:
    s3.create_bucket(Bucket="theirs")
except botocore.exceptions.ClientError as error:
    print(error.response["Error"]["Code"])
""") == "stored\nAccessDenied\n"
    [lease] = box.log.all("lease", action="issue", type="aws")
    assert 3_500_000 < lease["duration_ms"] <= 3_601_000


def test_stss_refusal_is_named(exeat, minio):
    box = sandbox(exeat, {**ENV, "AWS_SECRET_ACCESS_KEY": "wrong"}, **ROLE)
    assert "STS answered 403: AccessDenied" in box.output("sh", "-c", f"""
        curl -s --aws-sigv4 aws:amz:us-east-1:s3 -H 'X-Amz-Content-SHA256: UNSIGNED-PAYLOAD' \
            -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" {Minio.URL}/""")


def test_a_role_can_be_assumed_with_temporary_keys_and_an_external_id(world, exeat):
    """Here botocore's signer checks the request, and the test sees each field."""
    sts = world.web("sts.test", handler=lambda exchange: exchange.respond(
        b"<AccessKeyId>ROLEKEY</AccessKeyId><SecretAccessKey>role/secret</SecretAccessKey>"
        b"<SessionToken>role-token</SessionToken>"
        b"<Expiration>2030-01-02T04:15:00.123456+01:00</Expiration>",
        headers=[("Date", "Wed, 02 Jan 2030 03:00:00 GMT")]))
    origin = world.web("s3.test")
    box = exeat.sandbox(*exeat.policy(network={"allow": ["s3.test"]}, secrets={"AWS": {
        "hosts": ["s3.test"], "from": {"aws": {
            "region": "eu-west-1", **ROLE, "sts_url": "https://sts.test", "external_id": "a b"}}}}),
        env={**ENV, "AWS_SESSION_TOKEN": "callers-token"})
    box.output("curl", "-fsS", "--aws-sigv4", "aws:amz:eu-west-1:s3", "-u", box.env["AWS"] + ":x",
               Minio.URL + "/")
    [seen] = sts.requests
    form = dict(parse_qsl(seen.body.decode()))
    assert (form["RoleArn"], form["ExternalId"]) == (ROLE["role_arn"], "a b")
    names = ["content-type", "host", "x-amz-date", "x-amz-security-token"]
    request = AWSRequest("POST", "https://sts.test/", {name: seen.header(name) for name in names},
                         seen.body)
    request.context["timestamp"] = seen.header("x-amz-date")
    signer = SigV4Auth(Credentials(Minio.KEY_ID, Minio.SECRET_KEY), "sts", "eu-west-1")
    assert seen.header("Authorization").endswith(signer.signature(
        signer.string_to_sign(request, signer.canonical_request(request)), request))
    assert [each.header("x-amz-security-token") for each in (seen, *origin.requests)] == [
        "callers-token", "role-token"]
    assert 800_000 < box.log.find("lease", action="issue")["duration_ms"] <= 900_000


def test_the_real_keys_must_exist_and_cannot_be_passed_in(world):
    source = {"aws": {"region": "us-east-1"}}
    assert "AWS_ACCESS_KEY_ID is not set" in failed_launch(world, source).stderr
    for name in (*ENV, "AWS_SESSION_TOKEN"):
        assert f"passing {name}" in failed_launch(world, source, "-e", name, env=ENV).stderr
