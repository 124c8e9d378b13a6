"""One call's way through the network, the idempotency keys and the provider, faults and all."""

from collections import Counter, deque
from functools import partial
from typing import Any, TypedDict

from sandbox.simulators import silences
from sandbox.simulators.faults import Fault, Mishap
from sandbox.simulators.idempotency import Answer, Call
from sandbox.simulators.provider import Api, Trouble
from sandbox.simulators.wire import Json, Refusal, Request, Response

# Enough for any test to look back on, and no burden in a long run.
LOGGED_REQUESTS = 5_000
BAD_GATEWAY = "<html><head><title>502 Bad Gateway</title></head><body>Bad Gateway</body></html>"
TURNED_AWAY: dict[Fault, Trouble] = {
    Fault.RATE_LIMITED: "rate_limited",
    Fault.TRANSIENT_ERROR: "transient_error",
    Fault.UNAUTHORIZED: "unauthorized",
}


class LoggedRequest(TypedDict):
    kind: str
    method: str
    path: str
    key: str | None
    order: str | None
    body: Json
    fault: str | None
    status: int | None


class Gateway:
    def __init__(self, api: Api[Any]) -> None:
        self.api = api
        self.account = api.account
        self.calls: Counter[str] = Counter()
        self.log: deque[LoggedRequest] = deque(maxlen=LOGGED_REQUESTS)

    def handle(self, request: Request) -> Response:
        try:
            call = self.api.accept(request)
        except Refusal as refusal:
            self._log(request, None, None, refusal.response)
            return refusal.response
        faults = self.account.faults
        call.webhook_mishap = faults.for_webhooks_of(call.kind, call.order)
        mishap = faults.for_call(call.kind, call.order, call.token, call.subject)
        response = self._suffer(call, mishap) if mishap else self._answer(call)
        if mishap:
            response.seconds = mishap.seconds
            if mishap.hang:
                response.network = "hang"
        response.early_webhooks = self.account.outbox.take_early()
        self._log(request, call, mishap, response)
        return response

    def _suffer(self, call: Call, mishap: Mishap) -> Response:
        match mishap.fault:
            case Fault.REQUEST_DROPPED:
                return Response(0, network="reset")
            case Fault.REQUEST_HANGS:
                return Response(0, network="hang")
            case Fault.REQUEST_DELAYED:
                self.account.later(mishap.seconds, partial(self._answer, call))
                return Response(0, network="reset")
            case Fault.BAD_GATEWAY_BEFORE:
                return Response.html(BAD_GATEWAY, 502)
            case Fault.ERROR_BEFORE | Fault.ERROR_AFTER | Fault.ERROR_COMPLETED_LATER:
                return self._stamp(call, self._store_error(call, mishap))
            case Fault.IN_FLIGHT:
                if answer := self._claim(call):
                    self.account.later(mishap.seconds, partial(self._finish, call, answer))
                return self._stamp(call, self.api.trouble("in_flight"))
            case fault if fault in TURNED_AWAY:
                return self._stamp(call, self.api.trouble(TURNED_AWAY[fault]))
        call.refused = mishap.fault is Fault.REFUSED
        return _spoil(self._answer(call), mishap.fault)

    def _store_error(self, call: Call, mishap: Mishap) -> Response:
        """Answer 500, now and to every resend, whatever becomes of the call itself."""
        error = self.api.trouble("internal")
        if answer := self._claim(call):
            answer.keep(error)
            if mishap.fault is Fault.ERROR_AFTER:
                self._run(call)
            elif mishap.fault is Fault.ERROR_COMPLETED_LATER:
                self.account.later(mishap.seconds, partial(self._run, call))
            elif payment := self.account.books.payments.by_id.get(call.subject or ""):
                silences.note_stored_error(payment, call)
        return error

    def _claim(self, call: Call) -> Answer | None:
        keys, now = self.account.keys, self.account.now()
        return None if keys.earlier(call, now) else keys.start(call, now)

    def _answer(self, call: Call) -> Response:
        keys, now = self.account.keys, self.account.now()
        if not call.key:
            response = self._run(call)
        elif not (earlier := keys.earlier(call, now)):
            response = self._finish(call, keys.start(call, now))
        elif stored := earlier.replay():
            response = self.api.replay(call, earlier, stored)
        else:
            response = self.api.trouble("in_flight")
        return self._stamp(call, response)

    def _finish(self, call: Call, answer: Answer) -> Response:
        response = self._run(call)
        answer.keep(response)
        return response

    def _run(self, call: Call) -> Response:
        self.account.call = call
        try:
            return call.run()
        except Refusal as refusal:
            return refusal.response
        finally:
            self.account.call = None

    def _stamp(self, call: Call, response: Response) -> Response:
        response.headers = self.api.headers(call, response) | response.headers
        return response

    def _log(
        self, request: Request, call: Call | None, mishap: Mishap | None, response: Response
    ) -> None:
        kind = call.kind if call else "invalid"
        self.calls[kind] += 1
        self.log.append(
            LoggedRequest(
                kind=kind,
                method=request.method,
                path=request.path,
                key=request.headers.get("idempotency-key"),
                order=call.order if call else None,
                body=call.parameters if call else {},
                fault=mishap.fault.value if mishap else None,
                status=response.status or None,
            )
        )


def _spoil(response: Response, fault: Fault) -> Response:
    """Apply a fault that strikes after the provider has acted."""
    match fault:
        case Fault.BAD_GATEWAY_AFTER:
            return Response.html(BAD_GATEWAY, 502)
        case Fault.REPLY_GARBLED:
            response.body = response.body[: len(response.body) // 2]
        case Fault.REPLY_LOST:
            response.network = "reset"
        case Fault.REPLY_HANGS:
            response.network = "hang"
        case Fault.REPLY_SLOW:
            response.network = "slow"
        case Fault.REPLY_CUT_OFF:
            response.network = "cut_off"
    return response
