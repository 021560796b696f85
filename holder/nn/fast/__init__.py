"""Faster ways to compute what the plain blocks compute."""
