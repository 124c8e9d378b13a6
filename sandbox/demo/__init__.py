"""What `chargeonce demo` plays and `chargeonce dev` opens on. Import its modules after Django."""

# Short enough to sit through, and long enough that a busy machine is not taken for an outage.
PROVIDER_TIMEOUT_SECONDS = 3
RETURN_URL = "https://shop.example/thanks"
