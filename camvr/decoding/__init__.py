"""Runs prompts through a backbone's decoder: answers, likelihoods and attention, with what can be cached or shared."""
