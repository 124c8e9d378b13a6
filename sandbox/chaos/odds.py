"""How often each thing goes wrong at the providers, as a share of the calls or webhooks."""

# The service's PROVIDER_TIMEOUT_SECONDS. Its leases and polls derive from it.
TIMEOUT_SECONDS = 1.0
# Longer than the three timeouts for which the service expects that a request may still land.
LONGEST_DELAY_SECONDS = 5 * TIMEOUT_SECONDS

_ON_ANY_CALL = {
    "request_dropped": 0.02,
    "request_hangs": 0.01,
    "request_delayed": 0.02,
    "reply_lost": 0.03,
    "reply_hangs": 0.01,
    "reply_slow": 0.015,
    "reply_cut_off": 0.015,
    "reply_garbled": 0.01,
    "bad_gateway_before": 0.015,
    "bad_gateway_after": 0.015,
    "error_after": 0.02,
    "error_completed_later": 0.015,
    "in_flight": 0.015,
    "rate_limited": 0.015,
    "transient_error": 0.01,
    "unauthorized": 0.005,
}
_ON_SOME_CALLS = {
    "authorize:error_before": 0.01,
    "continue:error_before": 0.01,
    "cancel:error_before": 0.01,
    "lookup:error_before": 0.01,
    "capture:refused": 0.005,
    "refund:refused": 0.01,
}
_ON_WEBHOOKS = {
    "webhook_early": 0.04,
    "webhook_repeated": 0.03,
    "webhook_repeated_new_id": 0.02,
    "webhook_reordered": 0.04,
    "webhook_delayed": 0.04,
    "webhook_dropped": 0.03,
    "webhook_forged": 0.02,
    "webhook_rolled_secret": 0.01,
}
_AT_BOTH = _ON_ANY_CALL | _ON_SOME_CALLS | _ON_WEBHOOKS
RATES = {"stripe": _AT_BOTH | {"capture:error_before": 0.01}, "adyen": _AT_BOTH}

# A stored 500 with no effect on a refund, or on a manual capture at Adyen, can only end with staff.
# These are shares of the orders, and are spelled in the token, since Adyen cannot tell a manual
# capture from an automatic one.
STORED_REFUND_ERRORS = 0.001
STORED_CAPTURE_ERRORS = {"automatic": 0.01, "manual": 0.003}

# Providers promise to keep keys for a day or more. Nothing could defend a refund if they did not.
KEYS_FORGOTTEN = ("authorize", "capture", "cancel")
FORGET_KEYS_EVERY_SECONDS = 5.0

# Of the events posted to the storefront, and of the answers that it is sent.
DELIVERIES_REFUSED = 0.02
ANSWERS_LOST = 0.02
