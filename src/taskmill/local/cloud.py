"""AWS on loopback, for the boto3 adapters: moto, with the local pools in place of its Lambda."""

import json
import logging
import re
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.sqs.models import sqs_backends
from werkzeug import Request, Response
from werkzeug.serving import make_server

from taskmill import bounds
from taskmill.aws import Resources, provision
from taskmill.aws.errors import RequestFailed
from taskmill.aws.parameters import Parameters
from taskmill.local import template
from taskmill.local.emulated import Emulated
from taskmill.local.lambdas import Lambdas
from taskmill.local.messages import DevError, Trace
from taskmill.local.server import HOST

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIEnvironment

POLL_SECONDS = 0.05
REGION = "us-east-1"


class Cloud:
    def __init__(self, lambdas: Lambdas, dynamodb_endpoint: str | None) -> None:
        self._lambdas = lambdas
        self._lock = threading.Lock()
        """moto's conditional writes are not atomic: without this, two claims could both win."""
        services = ("s3", "sqs", "ssm", *(() if dynamodb_endpoint else ("dynamodb",)))
        self._apps = {service: create_backend_app(service) for service in services}  # type: ignore[arg-type]
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server(HOST, 0, self._serve, threaded=True)
        self._server.socket.listen(1024)
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        self.url = f"http://{HOST}:{self._server.port}"
        self._dynamodb_url = dynamodb_endpoint or self.url
        self._declared: Mapping[str, str] = {}

    def start(self, secrets: Mapping[str, str]) -> Emulated:
        """Make what the template would."""
        emulated = Emulated(self.url, self._dynamodb_url, Resources(template.STACK, "", ""))
        self._clients = emulated.clients()
        try:
            resources = provision.create(self._clients, template.STACK)
        except RequestFailed as failure:
            raise DevError(
                f"The table cannot be made at {self._dynamodb_url}: {failure.detail or failure}"
            ) from None
        for name, value in secrets.items():
            Parameters(self._clients, template.STACK, "secrets").put(name, value, overwrite=True)
        queue = resources.queue_url.rpartition("/")[2]
        self._lambdas.timers.every(POLL_SECONDS, lambda: self._poll(queue))
        return emulated._replace(resources=resources)

    def declare(self, types: Mapping[str, str]) -> None:
        parameters = Parameters(self._clients, template.STACK, "types")
        for name in self._declared.keys() - types.keys():
            parameters.delete(name)
        for name, entry in types.items():
            parameters.put(name, entry, overwrite=True)
        self._declared = types

    def close(self) -> None:
        self._server.shutdown()

    def _poll(self, queue: str) -> None:
        """Lambda's event source mapping. moto's long poll would sleep through a delay's end."""
        backend = sqs_backends[DEFAULT_ACCOUNT_ID][REGION]
        with self._lock:
            while messages := backend.receive_message(queue, 10, 0, 60):
                for message in messages:
                    backend.delete_message(queue, str(message.receipt_handle))
                    self._lambdas.deliver(message.body)

    def _serve(self, environ: "WSGIEnvironment", start: "StartResponse") -> Iterable[bytes]:
        # A request without this header is for a signed URL.
        signed = re.search(r"/(\w+)/aws4_request", environ.get("HTTP_AUTHORIZATION", ""))
        service = signed[1] if signed else "s3"
        if service == "lambda":
            return self._lambda(Request(environ))(environ, start)
        if service not in self._apps:
            detail = f"taskmill dev has no {service} here."
            return _error(400, "UnsupportedOperation", detail)(environ, start)
        if service == "s3":
            if not signed:
                # S3 stores any body. moto would take curl's default type for a form, and drop it.
                environ["CONTENT_TYPE"] = "application/octet-stream"
            return self._apps[service](environ, start)
        with self._lock:
            return self._apps[service](environ, start)

    def _lambda(self, request: Request) -> Response:
        """Invoke and GetFunctionConfiguration."""
        asked = re.fullmatch(
            r"/[0-9-]+/functions/([^/]+)/(invocations|configuration)", request.path
        )
        function = self._lambdas.functions.get(asked[1]) if asked else None
        event = request.get_data()
        if asked is None or function is None:
            return _error(404, "ResourceNotFoundException", "Function not found.")
        if asked[2] == "configuration":
            found = {"Timeout": round(function.timeout_seconds), "RevisionId": function.revision}
            return Response(json.dumps(found))
        if request.headers.get("X-Amz-Invocation-Type") != "Event":
            reply = self._lambdas.call(function, event)
            failed = {"X-Amz-Function-Error": "Unhandled"} if reply.failed else {}
            return Response(reply.payload, headers=failed)
        if len(event) > bounds.MB:
            return _error(413, "RequestTooLargeException", "The event is over 1 MB.")
        trace = Trace.of(request.headers.get("X-Amzn-Trace-Id", ""))
        self._lambdas.invoke(function.name, event, trace)
        return Response(status=202)


def _error(status: int, code: str, message: str) -> Response:
    return Response(json.dumps({"message": message}), status, {"X-Amzn-ErrorType": code})
