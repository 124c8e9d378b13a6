from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from orjson import Fragment
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.request import Request

from payments import providers, refusals
from payments.api.base import StorefrontView, json_response, problem_response
from payments.api.body import read_bytes
from payments.documents import to_json
from payments.providers.protocol import BadWebhook
from webhooks import feed, inbox, nudges, schema

# An event is a few kilobytes, but a shared account also sends other systems' invoices and orders.
MAX_WEBHOOK_BYTES = 1024 * 1024


class InvalidWebhook(refusals.Refusal):
    status, code = 400, "invalid_webhook"


@csrf_exempt
def provider_webhook(request: HttpRequest, provider: str) -> HttpResponse:
    """A plain view, since the signature is all the authentication there is."""
    try:
        _accept(request, provider)
    except Exception as error:
        response = problem_response(error)
        response["Allow"] = "POST"
        return response
    return json_response('{"received":true}')


def _accept(request: HttpRequest, name: str) -> None:
    provider = providers.configured().get(name)
    if provider is None:
        raise refusals.NotFound("No provider of that name is configured.")
    if request.method != "POST":
        raise MethodNotAllowed(str(request.method))
    body = read_bytes(request, MAX_WEBHOOK_BYTES)
    try:
        notifications = provider.verify_webhook(body, request.headers)
    except BadWebhook as error:
        raise InvalidWebhook(str(error)) from None
    if inbox.receive(name, notifications):
        nudges.inbox()


class Events(StorefrontView):
    query = schema.FeedQuerySerializer()

    @schema.list_events
    def get(self, request: Request) -> HttpResponse:
        page = feed.read(self.storefront_id, **self.query.read(request.query_params.dict()))
        results = [Fragment(body) for body in page.bodies]
        return json_response(to_json({"results": results, "has_more": page.has_more}))
