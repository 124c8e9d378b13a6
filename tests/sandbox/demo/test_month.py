"""The script of the made-up month, whichever day it is played on."""

from datetime import UTC, datetime, timedelta

import pytest

from sandbox.demo.month import Month


@pytest.mark.parametrize("day", range(14))
def test_every_month_has_one_mismatch_of_each_kind_and_nothing_in_the_future(day):
    end = datetime(2027, 3, 20, tzinfo=UTC) + timedelta(days=day, hours=5 * day % 24)
    month = Month(end, storefront_id=1)
    assert len(set(month.planted.values())) == 4
    assert end - timedelta(days=31) <= month.moments[0].at < month.moments[-1].at < end


def test_the_same_end_gives_the_same_script_so_that_an_interrupted_month_can_carry_on():
    end = datetime(2027, 3, 20, 9, tzinfo=UTC)
    first, second = ([moment.at for moment in Month(end, 1).moments] for _ in range(2))
    assert first == second
