import os
import socket

# Bound and never listening: a client that a test forgot to aim is refused, and reaches nobody.
_NOWHERE = socket.socket()
_NOWHERE.bind(("127.0.0.1", 0))

# Before any AWS client exists: without these, boto3 looks for real credentials and services.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{_NOWHERE.getsockname()[1]}",
)
os.environ.pop("AWS_PROFILE", None)
