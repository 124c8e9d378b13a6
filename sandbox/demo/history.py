"""Gives a state folder a month of payments to look at, once."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from django.utils import timezone

from backoffice import totals
from reconciliation.models import Schedule
from sandbox.demo import keys
from sandbox.demo.month import Month
from sandbox.demo.past import going_back
from sandbox.stack import Stack
from sandbox.stack.folders import write_private
from sandbox.stack.messages import say

STOREFRONT = "Web shop (made-up history)"
# Leaves the last payments time to settle without the clocks running into the future.
MARGIN = timedelta(minutes=10)


@dataclass
class Record:
    """What the demo has done in a state folder."""

    path: Path
    month_ends: str
    moments_played: int = 0
    complete: bool = False
    planted: dict[str, str] = field(default_factory=dict)
    runs: int = 0

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "demo.json"
        if path.exists():
            return cls(path, **json.loads(path.read_text()))
        return cls(path, (timezone.now() - MARGIN).isoformat())

    def save(self) -> None:
        fields = {name: value for name, value in asdict(self).items() if name != "path"}
        write_private(self.path, json.dumps(fields))


def seed(stack: Stack) -> Record:
    """Call it before any worker runs. If it is interrupted, the next call carries on."""
    record = Record.load(stack.state_dir)
    if record.complete:
        return record
    say("Playing a month of payments against the simulators. This happens once.")
    end = datetime.fromisoformat(record.month_ends)
    month = Month(end, keys.storefront(STOREFRONT).pk)
    start = month.moments[max(record.moments_played - 1, 0)].at
    with going_back(stack.simulators, start) as past:
        for moment in month.moments[record.moments_played :]:
            past.wait_until(moment.at)
            moment.play(past)
            record.moments_played += 1
            record.save()
        past.wait_until(end + MARGIN / 2)
    Schedule.objects.update(unused_through="")  # The providers have now been in use for longer.
    totals.refresh(everything=True)
    _save_books(stack)
    record.complete, record.planted = True, month.planted
    record.save()
    return record


def _save_books(stack: Stack) -> None:
    """A simulator saves as it stops. Were it killed later, it would forget the whole month."""
    simulators = stack.simulator_processes.values()
    for simulator in simulators:
        simulator.restart(wait=False)
    for simulator in simulators:
        simulator.wait_until_ready()
