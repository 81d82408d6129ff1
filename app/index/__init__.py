"""Finds the candidates for a search. Everything here is a cache of the database."""
