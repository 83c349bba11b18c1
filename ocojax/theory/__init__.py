"""The theory as tools."""

from ocojax.theory.checker import Counterexample, Report, check_regularizer

__all__ = ["Counterexample", "Report", "check_regularizer"]
