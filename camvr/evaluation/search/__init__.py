"""Scores search by conversation round by round: trained heads, and the baselines beside them."""
