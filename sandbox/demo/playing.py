"""Plays the scenes, and prints what the storefront saw beside what the providers' books say."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from requests import RequestException
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from payments.money import Money
from sandbox.demo.scenes import SCENES, Scene
from sandbox.demo.stage import Stage, WentWrong
from sandbox.shop.client import Refused, Undecided
from sandbox.simulators.books import Entry
from sandbox.simulators.wire import SimulatorError
from sandbox.stack import Stack

# With the gaps between them, the columns fill 80 characters.
WIDTHS = (4, 21, 25, 24)


def play_scenes(stack: Stack, api_key: str, *, run: int, console: Console) -> bool:
    """Whether every scene left the money where it must be."""
    _row(
        console, "", "What happens", "The storefront saw", "The providers' books say", style="bold"
    )
    console.rule(style="dim")
    agreed = True
    for scene, stage, fault in _play_all(stack, api_key, run):
        saw = "\n".join([*_heard(stage), *stage.notes])
        _row(console, verdict(not fault), scene.title, saw, "\n".join(_booked(stage)))
        if fault:
            console.print(f"{stage.order}: {fault}", style="red")
        console.print()
        agreed &= not fault
    return agreed


def verdict(good: bool) -> Text:
    return Text("ok", "bold green") if good else Text("FAIL", "bold red")


def _play_all(stack: Stack, api_key: str, run: int) -> Iterator[tuple[Scene, Stage, str]]:
    """Side by side, since most of a scene is waiting. An outage gets the stack to itself."""
    for _, group in groupby(SCENES, key=lambda scene: scene.alone and scene.name):
        scenes = list(group)
        stages = [Stage(stack, api_key, f"demo-{run}-{scene.name}") for scene in scenes]
        with ThreadPoolExecutor(len(scenes)) as threads:
            yield from zip(scenes, stages, threads.map(_play, scenes, stages), strict=True)


def _play(scene: Scene, stage: Stage) -> str:
    """What is wrong, if anything."""
    try:
        with stage.shop.session:
            scene.play(stage)
            ours, theirs = stage.storefronts_sums(), stage.providers_sums()
    except (WentWrong, Refused, Undecided, RequestException, SimulatorError) as error:
        return f"{type(error).__name__}: {error}"
    if ours != theirs:
        return f"They disagree. The storefront has {ours}, and the providers have {theirs}."
    return "" if theirs == scene.expected else f"Expected {scene.expected}, but both have {theirs}."


def _row(console: Console, *cells: str | Text, style: str = "") -> None:
    grid = Table.grid(*(Column(width=width) for width in WIDTHS), padding=(0, 2, 0, 0))
    grid.add_row(*cells, style=style)
    console.print(grid)


def _heard(stage: Stage) -> Iterator[str]:
    lines = (
        f"{answer['status']} {answer['says']}{', replayed' * answer['replayed']}"
        for answer in stage.answers()
    )
    for line, repeats in groupby(lines):
        yield f"{line} ({count} times)" if (count := len(list(repeats))) > 1 else line


def _booked(stage: Stage) -> Iterator[str]:
    for name, entries in stage.books().items():
        for entry in entries:
            yield f"{name.title():<7}{_describe(entry)}"


def _describe(entry: Entry) -> str:
    sums = {"charged": entry["captured"], "refund": entry["refunded"], "holds": entry["held"]}
    moved = [f"{verb} {Money(sum, entry['currency'])}" for verb, sum in sums.items() if sum]
    if moved:
        return f"\n{'':<7}".join(moved)
    return "hold voided" if entry["authorized"] else "no charge"
