"""Graph networks that keep different graphs far apart."""

__version__ = "0.1.0"
