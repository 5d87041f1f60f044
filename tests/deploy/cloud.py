"""The deployed templates, with the parts of AWS between their functions played by the test."""

import base64
import json
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from taskmill.aws import Clients, Resources
from taskmill.aws.parameters import Parameters
from tests.deploy import tools
from tests.deploy.emulator import Emulated, Function, Service
from tests.support.iam.template import ROOT, Stack

Start = Callable[[Path, dict[str, Any], dict[str, str]], Function]
"""Makes a function from its built folder, its properties and its environment."""

_NODE = """
const { handler } = await import(process.argv[1]);
try {
  console.log(JSON.stringify(await handler(JSON.parse(process.argv[2]))));
} catch (error) {
  const trace = error.stack.split("\\n");
  console.log(JSON.stringify({ errorType: error.name, errorMessage: error.message, trace }));
  process.exitCode = 1;
}
"""


class NodeFunction:
    """Reports an error in the fields of Lambda's Node.js runtime, which is not available here."""

    def __init__(self, properties: dict[str, Any]) -> None:
        self.properties = properties

    def __call__(self, event: Any) -> tuple[Any, bool]:
        module = (ROOT / "examples" / "node" / "index.mjs").as_uri()
        command = ["node", "--input-type=module", "-e", _NODE, module, json.dumps(event)]
        done = subprocess.run(command, stdout=subprocess.PIPE)
        return json.loads(done.stdout), done.returncode != 0


class Cloud:
    def __init__(self, clients: Clients, resources: Resources, start: Start) -> None:
        self.clients, self.resources = clients, resources
        self.lambdas = Service()
        self._start = start
        self._routes: dict[tuple[str, str], tuple[str, bool]] = {}
        self.http_event, self.tick_event, self._sqs_event = (
            json.loads(tools.sam("local", "generate-event", *kind.split()))
            for kind in (
                "apigateway http-api-proxy",
                "cloudwatch scheduled-event",
                "sqs receive-message",
            )
        )

    def deploy(self, stack: Stack, built: Path | None, env: dict[str, str]) -> None:
        """Start a template's functions and write its parameters."""
        for parameter in self._real(stack.resources("SSM::Parameter")).values():
            self.clients.ssm.put_parameter(**parameter, Overwrite=True)
        for id, properties in self._real(stack.resources("Lambda::Function")).items():
            if built is None:
                self.lambdas.functions[id] = NodeFunction(properties)
                continue
            variables = properties["Environment"]["Variables"] | env
            function = self._start(built / id, properties, variables)
            self.lambdas.functions[properties["FunctionName"]] = function
        for it in self._real(stack.resources("Lambda::EventInvokeConfig")).values():
            self.lambdas.destinations[it["FunctionName"]] = it.get("DestinationConfig", {})
        for api in self._real(stack.resources("ApiGatewayV2::Api")).values():
            for path, methods in api["Body"]["paths"].items():
                for method, route in methods.items():
                    uri = route["x-amazon-apigateway-integration"]["uri"]
                    function = re.findall("function:(.*)/invocations", uri)[0]
                    self._routes[method, path] = function, "NONE" not in route["security"][0]

    def _real(self, resources: dict[str, Any]) -> dict[str, Any]:
        """With this stack's names filled in, and SSM references resolved as CloudFormation does."""
        text = json.dumps(resources)
        for name, value in self.resources._asdict().items():
            text = text.replace(f"<{name}>", value)

        def look_up(reference: re.Match[str]) -> str:
            return self.clients.ssm.get_parameter(Name=reference[1])["Parameter"]["Value"]

        return json.loads(re.sub(r"\{\{resolve:ssm:(.+?)\}\}", look_up, text))

    def put_secret(self, name: str, value: str) -> None:
        Parameters(self.clients, self.resources.stack, "secrets").put(name, value, overwrite=True)

    def request(self, method: str, path: str, key: str = "", body: Any = None) -> tuple[int, bytes]:
        """As API Gateway would: the best route, its authorizer, then its function."""
        matches = [
            (("+" in pattern, verb != method.lower()), target)
            for (verb, pattern), target in self._routes.items()
            if verb in (method.lower(), "x-amazon-apigateway-any-method")
            and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern).replace("{proxy+}", ".+"), path)
        ]
        function, needs_key = min(matches)[1]
        context = self.http_event["requestContext"] | {"authorizer": {}}
        context["http"] = context["http"] | {"method": method, "path": path}
        event = self.http_event | {"rawPath": path, "rawQueryString": "", "requestContext": context}
        if needs_key:
            asked = event | {"type": "REQUEST", "identitySource": [f"Bearer {key}"]}
            verdict = self.lambdas.call(f"{self.resources.stack}-authorizer", asked)
            if not verdict["isAuthorized"]:
                return 403, b""
            context["authorizer"] = {"lambda": verdict["context"]}
        event["body"] = base64.b64encode(json.dumps(body).encode()).decode()
        reply = self.lambdas.call(function, event)
        data = reply["body"].encode()
        return reply["statusCode"], base64.b64decode(data) if reply["isBase64Encoded"] else data

    def finish(self, job_id: str, key: str) -> dict[str, Any]:
        """Deliver events and timers, but no tick, until the job ends."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            self.lambdas.drain()
            job = json.loads(self.request("GET", f"/v1/jobs/{job_id}", key)[1])
            if job["finished_at"]:
                return job
            self._deliver_timers()
        raise AssertionError(f"The job did not end: {job}")

    def _deliver_timers(self) -> None:
        sqs, url = self.clients.sqs, self.resources.queue_url
        for message in sqs.receive_message(QueueUrl=url, WaitTimeSeconds=1).get("Messages", ()):
            record = self._sqs_event["Records"][0] | {"body": message["Body"]}
            self.lambdas.call(f"{self.resources.stack}-scheduler", {"Records": [record]})
            sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])

    def stop(self) -> None:
        for function in self.lambdas.functions.values():
            if isinstance(function, Emulated):
                function.stop()
        self.lambdas.shutdown()
        self.lambdas.server_close()
