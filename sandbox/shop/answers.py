"""Keeps the answers that the client works through by itself, so that they can be shown."""

import time
from typing import Any, TypedDict

import requests

from sandbox.shop.client import ChargeOnce


class Answer(TypedDict):
    at: float
    status: int
    # The problem's code, or else the status of the payment or refund.
    says: str
    replayed: bool


def record(client: ChargeOnce) -> list[Answer]:
    """A list that grows with each answer to one of the client's POSTs."""
    answers: list[Answer] = []

    def keep(reply: requests.Response, **_: Any) -> None:
        if reply.request.method == "POST":
            document = reply.json()
            says = "needs 3-D Secure" if document.get("next_action") else document["status"]
            answers.append(
                Answer(
                    at=time.time(),
                    status=reply.status_code,
                    says=document.get("code", says),
                    replayed="Idempotent-Replayed" in reply.headers,
                )
            )

    client.session.hooks["response"].append(keep)
    return answers
