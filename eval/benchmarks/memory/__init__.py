"""Probes of what a dialogue memory recalls, and where its focus looks. docs/results.md has their figures."""
