"""Losses: small objects that are given all they need, and return a weighted number."""
