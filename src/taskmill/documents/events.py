"""An event as users send it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from taskmill import bounds
from taskmill.documents.base import Document, Namespace
from taskmill.model.events import KEY_SCHEMA, deletable, key_of


class SendDocument(Document):
    key: Annotated[
        str,
        Field(min_length=1, max_length=bounds.EVENT_KEY),
        BeforeValidator(key_of),
        AfterValidator(deletable),
        WithJsonSchema(KEY_SCHEMA),
    ]
    data: Any = None
    namespace: Namespace | None = None


class KeylessSendDocument(Document):
    """An event that comes to the generator from AWS, and not through the API."""

    event: SendDocument
    explain: bool = False
