"""The compiled inner loops of alignment. Their references are in tests/alignment/reference.py."""
