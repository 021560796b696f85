"""How well a model keeps inputs apart."""
