"""Reading types, and changing their live settings."""

from collections.abc import Collection
from typing import Any

from msgspec import Raw, Struct, json, structs
from msgspec.structs import replace

from taskmill.api import replies, views
from taskmill.api import tags as etags
from taskmill.api.web import Reply, Request, reply
from taskmill.engine.types import register
from taskmill.engine.types.rules import with_recheck
from taskmill.engine.work import wake
from taskmill.model.history import Act, noting
from taskmill.model.types import Type
from taskmill.problems import Invalid, NotFound, quoted
from taskmill.settings import Options
from taskmill.stack import Stack
from taskmill.store import records
from taskmill.store.upgrade.remnants import OUTDATED


def list_all(request: Request) -> Reply:
    if not (found := register.public(request.stack)):
        # On a new stack, no tick has copied the registry into the table yet.
        register.sync(request.stack)
        found = register.public(request.stack)
    return reply(replies.TypeList(types=[_show(type) for type in found]))


def get(request: Request, name: str) -> Reply:
    return _tagged(_named(request.stack, name))


def patch(request: Request, name: str, tags: list[str] | None) -> Reply:
    return _tagged(configure(request.stack, name, request.json(), request.key_name, tags))


def _tagged(type: Type) -> Reply:
    return etags.tagged(_show(type), etags.of_type(type))


def configure(
    stack: Stack, name: str, value: Any, by: str | None = None, tags: Collection[str] | None = None
) -> Type:
    # Imported late: reads, which are most requests, do not need pydantic.
    from taskmill import documents
    from taskmill.documents.others import TypeChangeDocument

    type = _named(stack, name)
    document = documents.check(TypeChangeDocument, value)
    given = document.options()
    changes = {
        field: getattr(given, field) for field in sorted(document.model_fields_set - {"reason"})
    }
    spelled = json.encode(_spelled(changes)).decode()

    def decide(old: Type) -> Type | None:
        etags.expect(tags, etags.of_type(old), f"the type {quoted(name)}")
        if (live := replace(old.live, **changes)) == old.live:
            return None
        act = Act(stack.clock.now(), "change", by, document.reason, spelled)
        new = replace(old, live=live, history=noting(old.history, act))
        return with_recheck(old, new, stack.clock.now())

    written = records.change(stack, type, decide) or _named(stack, name)
    if written.due is not None:
        wake.about(stack, written)
    return written


def _named(stack: Stack, name: str) -> Type:
    try:
        found = register.find(stack, name)
    except Invalid as refusal:
        raise NotFound(str(refusal)) from None
    return records.reload(stack, found) or found


def _show(type: Type) -> replies.TaskType:
    return replies.TaskType(
        name=type.name,
        protocol=type.protocol,
        input_schema=Raw(type.input_schema or "null"),
        **_spelled(structs.asdict(type.policy())),
        defaults=_given(type.defaults),
        live=_given(type.live),
        error=type.error or (OUTDATED if type.function and type.is_outdated else None),
        etag=etags.of_type(type),
        history=views.of_history(type.history),
    )


def _given(options: Options) -> replies.SettingsLayer:
    return replies.SettingsLayer(**_spelled(options.given()))


def _spelled(settings: dict[str, Any]) -> dict[str, Any]:
    """Encoding leaves a struct's defaults out, and users should see all of a backoff."""
    return {
        name: structs.asdict(it) if isinstance(it, Struct) else it for name, it in settings.items()
    }
