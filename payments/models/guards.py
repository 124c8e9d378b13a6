"""Triggers that hold even against code that forgets the rules."""

from typing import Any, TypeVar

import pgtrigger
from django.db import models

M = TypeVar("M", bound=models.Model)


def transitions(model: type[models.Model]) -> list[tuple[str, str]]:
    field: Any = model._meta.get_field("status")
    return sorted({(str(t.source), str(t.target)) for t in field.get_all_transitions(model)})


def follows_its_state_machine(model: type[M]) -> type[M]:
    """Have PostgreSQL refuse every change of `status` that the model does not declare."""
    trigger = pgtrigger.FSM(
        name="status_follows_state_machine",
        field="status",
        transitions=transitions(model),
        condition=pgtrigger.AnyChange("status"),
    )
    pgtrigger.register(trigger)(model)
    return model


def never_deleted() -> pgtrigger.Trigger:
    return pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete)


def never_changes(*fields: str) -> pgtrigger.Trigger:
    """With no fields named, the whole row."""
    return pgtrigger.ReadOnly(name="never_changes", fields=list(fields) or None)
