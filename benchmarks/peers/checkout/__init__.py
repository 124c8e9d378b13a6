"""A checkout as a Django team would write it: DRF, drf-idempotency, the ORM and Stripe's SDK."""
