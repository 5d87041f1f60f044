"""The `aws` type's input."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Pointer = Annotated[str, Field(pattern=r"^/")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    service: str = Field(description="As botocore names it, such as s3 or stepfunctions.")
    action: str = Field(description="Such as ListObjectsV2, or list_objects_v2.")
    parameters: dict[str, Any] = {}
    region: Annotated[str, Field(pattern=r"^[a-z]{2,4}(-[a-z]+)+-[0-9]+$")] | None = None
    wait: bool = Field(False, description="End as the job that this call starts does.")
    paginate: bool = Field(True, description="False gives one page, with its token for the next.")
    callback_at: Pointer | None = Field(
        None, description="Where in the parameters the callback URL goes. The task waits for it."
    )
    key_at: Pointer | None = Field(
        None, description="Where in the parameters the task's idempotency key goes."
    )
    dialect: Literal["sdk", "optimized"] | None = Field(
        None,
        description="Set by a Step Functions definition, whose names the call then has.",
    )

    @model_validator(mode="before")
    @classmethod
    def _native(cls, given: Any) -> Any:
        # Imported late: a local stack that never calls AWS must not wait for botocore to load.
        from . import models

        return models.native(given)
