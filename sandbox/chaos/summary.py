"""The figures of one or more runs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sandbox.chaos.judge import Offence
from sandbox.chaos.run import Outcome


def summary(outcomes: Sequence[Outcome], seconds: float) -> dict[str, Any]:
    orders = sum(outcome.orders for outcome in outcomes)
    providers = [stats for outcome in outcomes for stats in outcome.providers]
    calls, faults = (sum(stats[name] for stats in providers) for name in ("calls", "faults"))
    blows = _total(outcome.blows for outcome in outcomes)
    verdicts = [outcome.verdict for outcome in outcomes]
    offences = {kind: sum(verdict.orders_with(kind) for verdict in verdicts) for kind in Offence}
    unresolved = [dossier for verdict in verdicts for dossier in verdict.unresolved]
    cpu = _total(outcome.cpu_seconds for outcome in outcomes)
    return {
        "orders": orders,
        "faults": faults,
        "kills": sum(count for name, count in blows.items() if name.startswith("kill_")),
        "double_charges": offences[Offence.DOUBLE_CHARGE],
        "double_refunds": offences[Offence.DOUBLE_REFUND],
        "lost": offences[Offence.LOST],
        "unresolved": len(unresolved),
        "paid": sum(verdict.paid for verdict in verdicts),
        "refunds_paid": sum(verdict.refunds_paid for verdict in verdicts),
        "violations": {kind.value: count for kind, count in offences.items() if count},
        "staff_queue": Counter(kind for dossier in unresolved for kind in dossier.staff_queue),
        "settled_alone": round(1 - len(unresolved) / orders, 5),
        "seeds": [outcome.seed for outcome in outcomes],
        "requests": sum(outcome.requests for outcome in outcomes),
        "provider_calls": calls,
        "fault_share": round(faults / max(calls, 1), 3),
        "webhook_faults": sum(stats["webhook_faults"] for stats in providers),
        "calls_by_kind": _total(stats["calls_by_kind"] for stats in providers),
        "faults_by_kind": _total(stats["faults_by_kind"] for stats in providers),
        "blows": blows,
        "seconds": round(seconds, 1),
        "orders_per_second": round(orders / sum(each.storm_seconds for each in outcomes), 1),
        "cpu_ms_per_order": {role: round(1000 * used / orders, 1) for role, used in cpu.items()},
    }


def _total(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for part in parts:
        for name, count in part.items():
            totals[name] = totals.get(name, 0) + count
    return dict(sorted(totals.items()))
