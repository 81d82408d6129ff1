"""Ranking, relevance feedback and active learning."""
