"""What replies carry. The functions fill these, OpenAPI describes them, the client returns them.

Text in `Annotated` is the field's description. Users' JSON goes in as `msgspec.Raw`, so a field
that holds some is `Any`. No number is negative.
"""

# A new reply then needs no second mention, and OpenAPI still finds it here.
# ruff: noqa: F403
from taskmill.api.replies.common import *
from taskmill.api.replies.health import *
from taskmill.api.replies.jobs import *
from taskmill.api.replies.settings import *
from taskmill.api.replies.tasks import *
