"""How well a model keeps inputs apart: Hölder exponents, distortion, and the audit."""

from holder.stability.auditing import Subject, audit, audit_models
from holder.stability.comparison import Comparison
from holder.stability.distortion import FixedPairs
from holder.stability.exponents import Exponent, estimate_exponent
from holder.stability.families import Family, eps_trees, equal_moments, plus_minus
from holder.stability.report import Report

__all__ = [
    "Comparison",
    "Exponent",
    "Family",
    "FixedPairs",
    "Report",
    "Subject",
    "audit",
    "audit_models",
    "eps_trees",
    "equal_moments",
    "estimate_exponent",
    "plus_minus",
]
