"""Audits of models and data that are given by name, as `holder audit` takes them."""

from holder.studies.audits.named import audit_named, measure_distortion
from holder.studies.audits.request import Request

__all__ = ["Request", "audit_named", "measure_distortion"]
