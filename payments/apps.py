from django.apps import AppConfig
from django.db.models.signals import post_migrate


class PaymentsConfig(AppConfig):
    name = "payments"

    def ready(self) -> None:
        from payments import writers  # It needs the models, which load after this file.

        post_migrate.connect(writers.install, sender=self)
