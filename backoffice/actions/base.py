"""What every staff action has in common: it can say what it would do before it does it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from django import forms
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model

from backoffice import cells
from backoffice.models import Role
from payments import store
from payments.money import Money

S = TypeVar("S", bound=Model)


@dataclass(frozen=True)
class Plan:
    # In plain words. If these differ when the action is confirmed or approved, it does not run.
    effects: list[str]
    # Why it takes a second person, if it does.
    caution: str = ""
    # Money that it gives away, which a bulk action adds up.
    spends: Money | None = None


class Signature(NamedTuple):
    actor: str
    reason: str


class Action(Generic[S]):
    name: ClassVar[str]
    label: ClassVar[str]
    model: ClassVar[type[Model]]
    role = Role.FINANCE
    # Lists offer it for the ticked rows.
    in_bulk = False

    def __init__(self, subject: S, answers: Mapping[str, str] | None = None) -> None:
        self.subject = subject
        self.form = forms.Form(answers)
        # Secrets that `perform` made, with their names. They are shown once and never logged.
        self.reveals: list[tuple[str, str]] = []

    @classmethod
    def find(cls, pk: str) -> Any:
        """Raises ObjectDoesNotExist."""
        try:
            return cls.model._default_manager.get(pk=pk)
        except ValueError:
            raise ObjectDoesNotExist from None

    @property
    def payment_id(self) -> str | None:
        """The payment whose timeline shows the action."""
        return None

    @property
    def about(self) -> cells.Link:
        return cells.link(self.subject, str(self.subject))

    def lock(self) -> None:
        """Keep what `plan` reads from changing until the transaction ends."""
        if self.payment_id:
            store.load(self.payment_id, lock=True)

    def fits(self) -> bool:
        """Whether to offer it for the subject as it stands."""
        return True

    def questions(self) -> dict[str, forms.Field]:
        return {}

    def plan(self) -> Plan:
        """Changes nothing. Raises a Refusal if the action cannot be done."""
        raise NotImplementedError

    def perform(self, by: Signature) -> str:
        """Runs in the decision's transaction, and says what was done."""
        raise NotImplementedError

    def follow_up(self) -> str:
        """Runs after the commit, so it may call a provider. Workers finish what it leaves."""
        return ""

    def answer(self, name: str) -> Any:
        return self.form.cleaned_data[name]
