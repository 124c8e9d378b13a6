from django.urls import path

from sandbox.shop import views

app_name = "shop"
# The page makes the idempotency keys, so that a visitor can send the same one or a new one.
urlpatterns = [
    path("", views.new_order),
    path("shop/", views.new_order, name="new_order"),
    path("shop/orders/<slug:reference>", views.checkout, name="checkout"),
    path("shop/orders/<slug:reference>/progress", views.progress),
    path("shop/orders/<slug:reference>/pay/<slug:key>", views.pay),
    path("shop/payments/<slug:payment>/resume/<slug:key>", views.resume),
    path("shop/payments/<slug:payment>/refund/<slug:key>", views.refund),
]
