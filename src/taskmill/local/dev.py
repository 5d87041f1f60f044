"""Putting a local stack together, and keeping it running."""

import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from taskmill.bounds import DOCTOR_TYPE
from taskmill.local import console, state, template
from taskmill.local.api import Api
from taskmill.local.folder import DataFolder
from taskmill.local.handlers import HandlerFiles, Plain
from taskmill.local.lambdas import Lambdas
from taskmill.local.messages import DevError, Function, Setup
from taskmill.local.processes import Processes
from taskmill.local.rows import SqliteRows
from taskmill.local.server import Server
from taskmill.model import namespaces, webhook_secrets
from taskmill.model.types import WEBHOOK_TYPE
from taskmill.ports import NoRole, Roles
from taskmill.stack import NoRoles, Settings, spell
from taskmill.store import payloads
from taskmill.system import starting_up

if TYPE_CHECKING:
    from taskmill.local.cloud import Cloud

WATCH_SECONDS = 0.2
CHECKPOINT_SECONDS = 0.1
SWEEP_SECONDS = 3600
CHORE_SECONDS = 900


@dataclass(frozen=True)
class Options:
    handlers: Sequence[Path] = ()
    plain: Sequence[Plain] = ()
    port: int = 0
    api_key: str | None = None
    data: Path | None = None
    """None for state that ends with the process."""
    tick_seconds: float = 5
    workers: int = 8
    function_timeout_seconds: float = 900
    backend: Literal["sqlite", "moto"] = "sqlite"
    dynamodb_endpoint: str | None = None
    allowed_hosts: Sequence[str] = ()
    aws_endpoint: str | None = None
    aws_profile: str | None = None
    webhook_secret: str | None = None
    secrets: dict[str, str] = field(default_factory=dict)
    output: IO[str] | None = None
    """Where the workers print, if not where this process does."""


@contextmanager
def running(options: Options) -> Iterator["Dev"]:
    """A stack that is ready for requests. Raises `DevError`."""
    with ExitStack() as cleanup:
        with starting_up():
            dev = Dev(options, cleanup)
        yield dev


class Dev:
    def __init__(self, options: Options, cleanup: ExitStack) -> None:
        started_at = time.time_ns() // 1000
        self._options = options
        self._roles = _roles(options)
        self._server = cleanup.enter_context(_listen(options.port))
        self.url = self._server.url
        path = options.data or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._folder = cleanup.enter_context(closing(DataFolder(path)))
        self.api_key = options.api_key or f"tm_{spell(self._folder.secret('api key'), 32)}"
        self.webhook_secret = options.webhook_secret or webhook_secrets.encode(
            self._folder.secret("webhook")
        )
        # The nursery starts first, so that it does its slow imports while this process goes on.
        self._processes = Processes([self._folder.lock], options.output)
        cleanup.callback(self._processes.close)
        self._lambdas = Lambdas(
            template.read(), self._processes, options.workers, options.tick_seconds
        )
        cleanup.callback(self._lambdas.close)

        self._rows: SqliteRows | None = None
        self.cloud: Cloud | None = None
        if options.backend == "sqlite":
            self._rows = cleanup.enter_context(closing(state.open_rows(self._folder.database)))
            cleanup.enter_context(_checkpointing(self._rows))
        else:
            self.cloud = cleanup.enter_context(closing(_cloud(self._lambdas, options)))
        self._setup = self._make_setup()
        self._processes.set_up(self._setup)
        emulated = self._setup.emulated
        state.note(self._folder.path, state.Addresses(self.url, emulated and emulated.dynamodb_url))

        self._files = HandlerFiles(
            options.handlers, options.plain, options.function_timeout_seconds
        )
        self._reloading = threading.Lock()
        if refusals := self._deploy(at_start=True):
            raise DevError("\n".join(refusals))
        self._chore("set_key", self.api_key)
        self._chore("recover", started_at)
        self._serve(cleanup)

    @property
    def types(self) -> list[str]:
        return sorted(self._lambdas.types.keys() - {WEBHOOK_TYPE, DOCTOR_TYPE})

    def watch(self) -> None:
        """Reload the handler files whenever they change. Never returns, but raises `DevError`."""
        while self._processes.is_alive:
            time.sleep(WATCH_SECONDS)
            with self._reloading:
                if self._files.has_changed():
                    self._reload()
        raise DevError("The process that starts the workers has died.")

    def _reload(self) -> None:
        try:
            refusals = self._deploy(at_start=False)
            console.say("\n".join([f"Reloaded. Types: {', '.join(self.types)}", *refusals]))
        except DevError as error:
            console.say(f"Not reloaded. {error}")

    def _await_reload(self) -> None:
        """`watch` does the reloading, since it knows when an editor has finished saving."""
        until = time.monotonic() + 10 * WATCH_SECONDS
        while self._files.is_stale() and time.monotonic() < until:
            time.sleep(WATCH_SECONDS / 10)
        with self._reloading:
            pass

    def _make_setup(self) -> Setup:
        options, stack = self._options, template.read()
        has_folder = options.backend == "sqlite" or (options.dynamodb_endpoint and options.data)
        secrets = namespaces.stored_secrets(options.secrets)
        secrets[webhook_secrets.NAME] = self.webhook_secret
        return Setup(
            code=stack.code,
            own_handlers=tuple(function.handler for function in stack.functions.values()),
            settings=Settings(
                timer_step_seconds=0,
                scheduler_function=stack.functions["Scheduler"].name,
                monitor_function=stack.functions["Monitor"].name,
                api_url=self.url,
                tick_seconds=options.tick_seconds,
                work_seconds=10,
                type_cache_seconds=0.5,
                allowed_hosts=tuple(options.allowed_hosts),
            ),
            database=self._folder.database if self._rows else None,
            blobs=self._folder.blobs if has_folder else None,
            signing_key=self._folder.secret("blob URLs"),
            secrets=secrets,
            emulated=self.cloud.start(secrets) if self.cloud else None,
            roles=self._roles,
        )

    def _deploy(self, *, at_start: bool) -> list[str]:
        """Returns what is wrong with each type that was refused."""
        handlers = self._files.load(self._lambdas, at_start=at_start)
        self._lambdas.deploy(handlers)
        if self.cloud:
            self.cloud.declare(self._lambdas.types)
        scheduler = self._lambdas.roles["Scheduler"].name
        errors = self._chore("register_types", None, scheduler)
        files = {type: f"{function.file}: " for type, function in handlers.items()}
        return [
            f'{files.get(type, "")}Type "{type}" is refused: {it}' for type, it in errors.items()
        ]

    def _chore(self, name: str, event: object, function: str = "") -> Any:
        """Has a worker run one of `chores`, as the named `function` or else as the operator."""
        chore = Function(function, f"taskmill.local.chores:{name}", CHORE_SECONDS)
        reply = self._lambdas.call(chore, json.dumps(event).encode())
        answer = json.loads(reply.payload)
        if reply.failed:
            raise DevError(f"The stack cannot be set up: {answer['errorMessage']}")
        return answer

    def _serve(self, cleanup: ExitStack) -> None:
        setup, lambdas, server = self._setup, self._lambdas, self._server
        server.api = Api(template.read().routes, lambdas, self._await_reload)
        server.blobs = setup.folder_blobs()
        _in_background(lambda: server.serve_forever(0.1))
        cleanup.callback(server.shutdown)
        lambdas.timers.every(setup.settings.tick_seconds, lambda: lambdas.tick("Scheduler"))
        lambdas.timers.every(setup.settings.tick_seconds, lambda: lambdas.tick("Monitor"))
        lambdas.timers.every(SWEEP_SECONDS, lambda: _in_background(self._sweep))

    def _sweep(self) -> None:
        now, settings = time.time(), self._setup.settings
        if self._rows:
            self._rows.delete_expired(int(now))
        if self._server.blobs:
            days = payloads.blob_days(settings)
            self._server.blobs.delete_older_than(now - days * 86_400)


@contextmanager
def _checkpointing(rows: SqliteRows) -> Iterator[None]:
    """On a thread of its own, since it waits for the disk."""
    closed = threading.Event()

    def repeat() -> None:
        while not closed.wait(CHECKPOINT_SECONDS):
            rows.checkpoint()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        closed.set()
        thread.join()


def _listen(port: int) -> Server:
    try:
        return Server(port)
    except OSError as error:
        raise DevError(
            f"Cannot listen on port {port}: {error.strerror}. Pass another with --port."
        ) from None


def _roles(options: Options) -> Roles:
    if options.aws_endpoint is None and options.aws_profile is None:
        return NoRoles()
    from taskmill.aws.roles import LocalRoles

    try:
        return LocalRoles(options.aws_endpoint, options.aws_profile)
    except NoRole as refusal:
        raise DevError(f"--aws-profile: {refusal}") from None


def _cloud(lambdas: Lambdas, options: Options) -> "Cloud":
    try:
        from taskmill.local.cloud import Cloud
    except ModuleNotFoundError as error:
        raise DevError(
            f"This backend needs the extra taskmill[moto], and {error.name} is not installed. "
            'In a clone: pip install ".[moto]"'
        ) from None
    return Cloud(lambdas, options.dynamodb_endpoint)


def _in_background(call: Callable[[], object]) -> None:
    threading.Thread(target=call, daemon=True).start()
