import re
from pathlib import Path

from payments.models import Attempt, Payment
from payments.models.guards import transitions


def test_the_diagram_in_the_docs_is_the_state_machine():
    page = (Path(__file__).parents[2] / "docs/states.md").read_text()
    assert re.findall(r"(\w+) --> (\w+)", page) == transitions(Payment)


def test_nothing_follows_a_state_that_frees_the_order():
    assert not [step for step in transitions(Payment) if step[0] in ("failed", "canceled")]


def test_a_closed_attempt_has_no_way_to_win():
    assert not [step for step in transitions(Attempt) if step[0] in ("failed", "canceled")]
