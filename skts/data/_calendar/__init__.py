"""A panel's calendar: which times are its steps, how that is found, and how it is carried."""

from ._calendar import Calendar
from ._carrying import carry
from ._settling import extend, settle

__all__ = ["Calendar", "carry", "extend", "settle"]
