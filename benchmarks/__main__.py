"""Measures ChargeOnce against what a team would use instead, on throwaway local servers."""

import argparse
import json
import sys
from importlib import import_module

from rich.console import Console
from rich.table import Table

from benchmarks.arena import Arena
from benchmarks.measuring import Result, WrongResult
from sandbox.stack import StackError

BENCHMARKS = (
    "create",
    "slow-provider",
    "hung-provider",
    "webhooks",
    "backlog",
    "reconcile",
    "growth",
)


def main() -> int:
    parser = argparse.ArgumentParser("bin/bench", description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--quick", action="store_true", help="less work, in fewer rounds")
    parser.add_argument("--json", action="store_true", help="print the result as one line of JSON")
    options = parser.parse_args()
    try:
        with Arena() as arena:
            benchmark = import_module(f"benchmarks.{options.name.replace('-', '_')}")
            result: Result = benchmark.run(arena, quick=options.quick)
    except (StackError, WrongResult) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    if options.json:
        print(json.dumps({"name": options.name, "quick": options.quick} | result.document()))
    else:
        _show(options.name, result)
    return 0


def _show(name: str, result: Result) -> None:
    columns = list(dict.fromkeys(column for row in result.details.values() for column in row))
    table = Table("", *(column.replace("_", " ") for column in columns), box=None)
    for label, row in result.details.items():
        table.add_row(label, *(f"{row[column]:,}" if column in row else "" for column in columns))
    Console().print(table)
    print(f"{name}: {result.ours:,} against {result.peer:,} {result.unit}, ratio {result.ratio}")


if __name__ == "__main__":
    sys.exit(main())
