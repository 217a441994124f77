"""Probes of what a dialogue memory recalls, where it looks, and what it costs. docs/evaluation.md describes them."""
