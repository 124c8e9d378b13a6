from payments.api.urls import endpoint
from webhooks import views

urlpatterns = [
    *endpoint("webhooks/<str:provider>", views.provider_webhook),
    *endpoint("v1/events", views.Events.as_view()),
]
