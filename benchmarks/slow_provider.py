"""The same checkouts, with a provider that takes its time and more clients than connections."""

from benchmarks import paying
from benchmarks.arena import CONNECTIONS, Arena
from benchmarks.measuring import Result, interleave
from benchmarks.paying import Checkouts

CLIENTS = 256
PACE = "/after/300"


def run(arena: Arena, *, quick: bool) -> Result:
    rounds, seconds = (1, 6) if quick else (3, 15)
    # Django keeps a request's connection until the request ends. With more threads than that,
    # the peer would be no faster, and requests would fail waiting for the pool.
    # It gets them in one process: of two, one can accept nearly every client and idle the other.
    holding = dict.fromkeys(("WEB_THREADS", "DATABASE_POOL_SIZE"), str(CONNECTIONS))
    holding["WEB_CONCURRENCY"] = "1"
    services = {
        "ours": arena.chargeonce(arena.stack(stripe=PACE)),
        "peer": arena.peer("holding", paying.PEER_SETTINGS | holding, stripe=PACE),
    }
    if not quick:
        releasing = paying.PEER_SETTINGS | {"RELEASE_CONNECTIONS": "1"}
        services["releasing_peer"] = arena.peer("releasing", releasing, stripe=PACE)
    sides = {
        name: Checkouts(
            arena,
            service,
            paying.OUR_ROWS if name == "ours" else paying.PEER_ROWS,
            seconds,
            CLIENTS,
        )
        for name, service in services.items()
    }
    return Result.of_sides("payments a second", interleave(sides, rounds))
