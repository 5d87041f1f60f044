"""The generator: it checks jobs and accepts them."""

import gc
import os

# `runtime` spares the collector only botocore's objects. This function goes on to load pydantic and
# the job's models, which the collector would search just as vainly at its usual threshold.
if "AWS_LAMBDA_INITIALIZATION_TYPE" in os.environ:
    gc.set_threshold(150_000)
