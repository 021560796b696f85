"""Fused aggregations on tensors, with one dispatch over the back ends."""
