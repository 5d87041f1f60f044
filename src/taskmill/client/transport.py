"""Requests and their retries. The key goes to the API's own address and nowhere else."""

import functools
import json
import math
import random
import re
import ssl
from collections.abc import Callable, Mapping
from time import monotonic, sleep, time
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urlencode, urljoin, urlsplit

import urllib3
from urllib3 import exceptions

from taskmill import bounds, values
from taskmill.client import errors
from taskmill.client.arguments import given
from taskmill.values import jsontext, times
from taskmill.version import __version__

FIRST_PAUSE = 0.2
LONGEST_PAUSE = 8
LONGEST_RETRY_AFTER = 900
"""A caller is blocked meanwhile, and a proxy's wrong date must not block it for days."""
CONNECT_SECONDS = 5
PASSING = (429, 500, 502, 503, 504)
LOOPBACK = ("localhost", "127.0.0.1", "::1")

# API Gateway answers these itself, with no more than {"message": "Forbidden"}.
BARE_REPLIES = {
    401: "No API key was sent. Set TASKMILL_API_KEY.",
    403: "The API key is wrong or revoked. Set TASKMILL_API_KEY to a key of this stack.",
    404: "There is no Taskmill API at {url}. Set TASKMILL_URL to the stack's output ApiUrl.",
    413: "The request is too large for API Gateway.",
    429: "The API is throttling requests. Slow down, or raise the stack's throttling limits.",
}


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: bytes


class UrlIsSpent(errors.Unavailable):
    """A signed URL no longer works, and a new one would."""


def encode(value: Any) -> bytes:
    """Raises `Invalid` for a value that has no JSON form."""
    try:
        return values.write(value)
    except ValueError as error:
        raise errors.Invalid(f"This is not JSON: {error}.") from None


class Transport:
    def __init__(self, url: str, api_key: str, timeout: float, retries: int) -> None:
        self.url = url
        self.retries = retries
        self._api_key = api_key
        self._timeout = timeout
        self._pools: dict[tuple[str | None, bool], urllib3.PoolManager] = {}

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        if_match: str | None = None,
        repeatable: bool = True,
        retries: int | None = None,
        until: float = math.inf,
        read: Callable[[bytes], Any] = jsontext.read,
    ) -> Any:
        """The JSON of a successful reply. Query parameters that are None are left out.

        A long `Retry-After` ends in `TimeoutError` at `until`, which is a time of `monotonic`.
        """
        headers = {"User-Agent": f"taskmill/{__version__}"}
        if self._api_key:
            headers["Authorization"] = f"Bearer {self._api_key}"
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        if if_match is not None:
            headers["If-Match"] = if_match
        data = None if body is None else encode(body)
        if data is not None:
            headers["Content-Type"] = "application/json"
            if len(data) > bounds.BODY_BYTES:
                detail = f"The request has {len(data):,} bytes, and the limit is 4 MB."
                raise errors.Invalid(detail, 413)
        url = self.url + path
        if query := given(query or {}):
            url += "?" + urlencode(query, doseq=True, errors="replace")
        reply = self._persist(method, url, headers, data, repeatable, retries, until)
        if reply.status == 307 and method == "GET" and "Location" in reply.headers:
            reply = self.signed("GET", urljoin(url, reply.headers["Location"]))
        if not 200 <= reply.status < 300:
            raise self._refusal(reply)
        try:
            return None if reply.status == 204 else read(reply.data)
        except ValueError:
            raise errors.ApiError(BARE_REPLIES[404].format(url=self.url), reply.status) from None

    def signed(self, method: str, url: str, file: IO[bytes] | None = None, size: int = 0) -> Reply:
        """A request to a signed URL of the bucket, which must never see the key."""
        # S3 refuses a chunked upload, which is how a file of unknown length would go.
        headers = {} if file is None else {"Content-Length": str(size)}
        reply = self._persist(method, url, headers, file, True, None)
        if not 200 <= reply.status < 300:
            kind = errors.Unavailable if _may_pass(reply) else errors.ApiError
            said = f"{reply.status} {_code(reply)}".strip()
            detail = f"The bucket at {_host(url)} answered a {method} with {said}."
            raise (UrlIsSpent if _is_spent(reply) else kind)(detail, reply.status)
        return reply

    def check_can_read(self) -> None:
        """`Keyless` raises here, so that `Client.run` submits no job that it cannot wait for."""

    def close(self) -> None:
        for pool in self._pools.values():
            pool.clear()

    def send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | IO[bytes] | None
    ) -> Reply:
        """One exchange. Raises urllib3's errors."""
        route = _proxy_for(url), url.startswith("https:")
        if route not in self._pools:
            self._pools[route] = _pool(*route)
        # urllib3 sends under the timeout for connecting, which is too short for a large body.
        connect = self._timeout if body else min(CONNECT_SECONDS, self._timeout)
        response = self._pools[route].urlopen(
            method,
            url,
            body=body,
            headers=headers,
            retries=False,
            redirect=False,
            timeout=urllib3.Timeout(connect=connect, read=self._timeout),
        )
        return Reply(response.status, response.headers, response.data)

    def _persist(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes | IO[bytes] | None,
        repeatable: bool,
        retries: int | None,
        until: float = math.inf,
    ) -> Reply:
        """What is not `repeatable` is sent again only if it cannot have been applied."""
        # urllib3 could retry, but it would log the URL, which may hold a token or a signature.
        left, pause = self.retries if retries is None else retries, FIRST_PAUSE
        while True:
            asked = 0.0
            if body is not None and not isinstance(body, bytes):
                body.seek(0)
            try:
                reply = self.send(method, url, headers, body)
            except exceptions.HTTPError as error:
                unsent = isinstance(error, exceptions.ConnectTimeoutError)
                hopeless = isinstance(error, exceptions.SSLError) and "CERTIFICATE" in str(error)
                if left <= 0 or hopeless or not (repeatable or unsent):
                    raise errors.Unavailable(self._silence(url, error)) from None
            else:
                if left <= 0 or not (_may_pass(reply) if repeatable else reply.status == 429):
                    return reply
                after = times.retry_after(reply.headers.get("Retry-After", ""), time())
                asked = min(after or 0, LONGEST_RETRY_AFTER)
                if asked > LONGEST_PAUSE and asked > (room := until - monotonic()):
                    sleep(max(room, 0))
                    raise TimeoutError(f"{_host(url)} asked for a wait of {asked:.0f} s.")
            sleep(max(asked, pause * random.uniform(0.5, 1)))
            left, pause = left - 1, min(pause * 2, LONGEST_PAUSE)

    def _silence(self, url: str, error: exceptions.HTTPError) -> str:
        if isinstance(error, exceptions.ReadTimeoutError):
            return f"{_host(url)} sent no reply within {self._timeout:g} seconds."
        cause = error.__cause__ or error.args[-1]
        detail = f"Cannot reach {_host(url)}: {getattr(cause, 'strerror', None) or cause}."
        if not url.startswith(f"{self.url}/v1/"):
            return detail
        if urlsplit(url).hostname in LOOPBACK:
            return f"{detail} Start `taskmill dev`, or correct TASKMILL_URL."
        return f"{detail} Check the network, and that TASKMILL_URL is the stack's output ApiUrl."

    def _refusal(self, reply: Reply) -> errors.ApiError:
        try:
            detail = str(json.loads(reply.data)["detail"])
        except (ValueError, KeyError, TypeError):
            detail = BARE_REPLIES.get(reply.status, "{url} answered with the status {status}.")
            detail = detail.format(url=self.url, status=reply.status)
        else:
            if reply.status in (401, 403):
                detail += " Check TASKMILL_API_KEY."
        if 300 <= reply.status < 400:
            detail += " Set TASKMILL_URL to the address that it redirects to."
        return errors.for_status(reply.status, detail)


def _code(reply: Reply) -> str:
    """S3's name for an error. The rest of its reply may quote the URL's signature."""
    found = re.search(rb"<Code>(\w{1,60})</Code>", reply.data)
    return found[1].decode() if found else ""


def _may_pass(reply: Reply) -> bool:
    """S3 answers 400 to a body that stalled or was cut short."""
    is_cut = reply.status == 400 and _code(reply) in ("RequestTimeout", "IncompleteBody")
    return is_cut or reply.status in PASSING


def _is_spent(reply: Reply) -> bool:
    """Whether a signed URL or its signer's credentials have expired, or its upload is sealed."""
    has_expired = reply.status == 403 and b"has expired" in reply.data
    return has_expired or _code(reply) in ("ExpiredToken", "NoSuchUpload")


def _proxy_for(url: str) -> str | None:
    """As HTTPS_PROXY and NO_PROXY say."""
    parts = urlsplit(url)
    if parts.hostname in LOOPBACK:
        return None
    # Imported late: it is slow to load, and a local stack has no use for it.
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(parts.scheme)
    return None if proxy and proxy_bypass(parts.hostname or "") else proxy


@functools.cache
def _tls() -> ssl.SSLContext:
    """Given no context, urllib3 parses the system's CA bundle again for each connection."""
    context = urllib3.util.create_urllib3_context()
    context.load_default_certs()
    return context


def _pool(proxy: str | None, secure: bool) -> urllib3.PoolManager:
    context = _tls() if secure else None
    if not proxy:
        return urllib3.PoolManager(maxsize=32, ssl_context=context)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    return urllib3.ProxyManager(proxy, maxsize=32, proxy_headers=headers, ssl_context=context)


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
