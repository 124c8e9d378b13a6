"""ChargeOnce on one machine: its own PostgreSQL, Redis and simulated providers, on loopback."""

from sandbox.stack.messages import StackError
from sandbox.stack.processes import Process
from sandbox.stack.stack import Stack

__all__ = ["Process", "Stack", "StackError"]
