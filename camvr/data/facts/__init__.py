"""Long everyday chats in which facts are told, changed and asked for, to train a memory on."""

from camvr.data.facts.build import build_facts

__all__ = ["build_facts"]
