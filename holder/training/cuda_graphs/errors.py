"""The two ways in which a fit comes back to the ordinary step."""


class Unsuitable(Exception):
    """This model, these data or these settings cannot take the step of fixed shapes. The message is a clause."""


class Mismatch(Exception):
    """Two ways to take a step gave different results. The message is a clause."""
