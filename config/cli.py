"""The `chargeonce` command: Django's management commands, and the way into the local stack."""

import os
import sys
from importlib import import_module

REQUIRED_SETTINGS = ("DATABASE_URL", "REDIS_URL", "SECRET_KEY", "PUBLIC_URL")
PROVIDER_KEYS = {"stripe": "STRIPE_SECRET_KEY", "adyen": "ADYEN_API_KEY"}
LOCAL_COMMANDS = ("demo", "dev", "local", "chaos")
# Run in an incident, their success in the sandbox would be taken for the deployment's.
INCIDENT_COMMANDS = ("pause", "resume", "doctor", "revoke_key")


def main() -> None:
    args = sys.argv[1:]
    command = args[0] if args else "help"
    named_local = command in LOCAL_COMMANDS
    if named_local or not (command in INCIDENT_COMMANDS or _looks_like_a_deployment()):
        from sandbox import cli  # Only here: a deployment never loads the sandbox.

        if not named_local:
            print("No DATABASE_URL is set: using the local sandbox.", file=sys.stderr)
        sys.exit(cli.main(args))
    if missing := [name for name in REQUIRED_SETTINGS if not os.environ.get(name)]:
        sys.exit(
            f"chargeonce: set {', '.join(missing)} in the environment, "
            f"or use the sandbox: chargeonce local {command}"
        )
    manage(args)


def manage(args: list[str]) -> None:
    """Run a management command with the settings in the environment."""
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        import_module(os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings"))
    except (ImproperlyConfigured, ValueError) as error:
        sys.exit(f"chargeonce: a setting is missing or wrong: {error}")
    execute_from_command_line(["chargeonce", *args])


def _looks_like_a_deployment() -> bool:
    """One production setting is enough: a host that lacks the rest must fail, not play."""
    signs = list(REQUIRED_SETTINGS)
    if not os.environ.get("STATE_DIR"):  # Only the local stack has one, and it takes test keys.
        signs += PROVIDER_KEYS.values()
    return any(name in os.environ for name in signs)


if __name__ == "__main__":
    main()
