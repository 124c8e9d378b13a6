"""The feed's query, and its OpenAPI description."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s

from payments.api import schema
from payments.api.fields import Id
from payments.api.serializers import PageSerializer


class FeedQuerySerializer(PageSerializer):
    after = Id(
        "evt",
        required=False,
        help_text="The last event that you have handled. Without it, the feed starts at the first.",
    )


class EventSerializer(schema.Shape):
    id = s.CharField()
    type = s.CharField(help_text="Such as `payment.captured`. Ignore those that you do not know.")
    created_at = s.DateTimeField()
    payment = schema.PaymentSerializer(help_text="As it stood just after the event.")
    refund = schema.RefundSerializer(required=False)
    dispute = schema.DisputeSerializer(required=False)


class EventListSerializer(schema.Shape):
    results = EventSerializer(many=True)
    has_more = s.BooleanField(help_text="Ask again at once, after the last of these.")


list_events = extend_schema(
    operation_id="listEvents",
    summary="Read the events, oldest first",
    tags=["Events"],
    parameters=[FeedQuerySerializer],
    responses={200: EventListSerializer}
    | schema.problems({404: "`not_found`: `after` is not one of this storefront's events."}),
)
