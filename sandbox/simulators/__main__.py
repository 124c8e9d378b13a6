"""Serve one simulator until it is told to stop."""

import argparse
import asyncio
import gc
import pickle
import signal
from pathlib import Path

from sandbox.simulators.server import serving
from sandbox.simulators.simulator import PROVIDERS, Simulator
from sandbox.simulators.wire import SimulatorError

# The books only grow, so frequent searches for garbage would find none and cost ever more.
ALLOCATIONS_PER_COLLECTION = 50_000


def load(provider: str, seed: int | None, state_file: Path | None) -> Simulator:
    if state_file is None or not state_file.exists():
        return Simulator(provider, seed=seed)
    try:
        simulator = pickle.loads(state_file.read_bytes())
    except (pickle.UnpicklingError, EOFError, AttributeError, ImportError) as error:
        raise SimulatorError(f"{state_file} cannot be read as saved books: {error}") from error
    if not isinstance(simulator, Simulator) or simulator.provider != provider:
        raise SimulatorError(f"{state_file} does not hold the books of the {provider} simulator.")
    # After a kill these books are older than ids already given out, which must not come again.
    if seed is None:
        simulator.account.random.seed()
    return simulator


def save(simulator: Simulator, state_file: Path) -> None:
    state_file.parent.mkdir(parents=True, exist_ok=True)
    draft = state_file.with_name(f"{state_file.name}.draft")
    draft.write_bytes(pickle.dumps(simulator))
    draft.replace(state_file)


async def serve(simulator: Simulator, port: int, state_file: Path | None) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(simulator, port) as url:
        print(f"The {simulator.provider} simulator is listening on {url}", flush=True)
        await stop.wait()
    # Saved while the handlers are in place, so that a second signal cannot cut it short.
    if state_file:
        save(simulator, state_file)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sandbox.simulators", description=__doc__)
    parser.add_argument("provider", choices=PROVIDERS)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--webhook-url", help="default: webhooks wait in a queue")
    parser.add_argument("--seed", type=int, help="makes ids repeatable")
    parser.add_argument("--state-file", type=Path, help="keeps the books over restarts")
    options = parser.parse_args()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        simulator = load(options.provider, options.seed, options.state_file)
        simulator.set_webhook_url(options.webhook_url)
        asyncio.run(serve(simulator, options.port, options.state_file))
    except (SimulatorError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
