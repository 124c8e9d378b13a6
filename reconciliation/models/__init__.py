from reconciliation.models.days import Day, DayTotal, Payout, Schedule
from reconciliation.models.mismatch import Mismatch
from reconciliation.models.reports import Report, ReportChunk, ReportRow

__all__ = [
    "Day",
    "DayTotal",
    "Mismatch",
    "Payout",
    "Report",
    "ReportChunk",
    "ReportRow",
    "Schedule",
]
