"""Every route, declared once. Routing, scopes, parameters' checks and OpenAPI follow from this.

API Gateway sends all of /v1 to the gateway, and asks for a key. A route of the generator, or one
that needs no key, also needs an event in template.yaml.
"""

from taskmill.api.routes import jobs, settings, site, tasks

ROUTES = [*jobs.ROUTES, *tasks.ROUTES, *settings.ROUTES, *site.ROUTES]
