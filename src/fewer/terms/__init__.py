"""Terms: named functions of inputs, shared by the dictionary, the forecaster and the C export."""

from fewer.terms.program import Program, Tape
from fewer.terms.term import Term, format_sum

__all__ = ["Program", "Tape", "Term", "format_sum"]
