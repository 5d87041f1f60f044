"""The files that need no key: the dashboard and the API's description."""

from taskmill.web import Api


def add_routes(api: Api) -> None:
    pass
