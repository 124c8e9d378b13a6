"""A small storefront to try ChargeOnce with. Only the local stack serves it."""
