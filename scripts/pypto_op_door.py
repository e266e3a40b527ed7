"""The earlier name of pypto_op_entry.py, by which older test scripts load it."""

import os
import sys

sys.path.append(os.path.dirname(os.path.abspath(__file__)))

from pypto_op_entry import call, enter, main, reported

__all__ = ["call", "enter", "main", "reported"]
