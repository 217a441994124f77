"""The client of OpenAI-compatible servers: which key goes where, what a server takes, and what its replies mean."""

from camvr.plumbing.endpoint.client import RESUME, Client
from camvr.plumbing.endpoint.connection import KEY_VARIABLE, OPENAI_KEY_VARIABLE, PASSING_FAULTS, Address, Completion

__all__ = ["KEY_VARIABLE", "OPENAI_KEY_VARIABLE", "PASSING_FAULTS", "RESUME", "Address", "Client", "Completion"]
