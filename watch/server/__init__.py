"""The console's server. supervisor/watch/launch.h says how it is started, and with what.

It has no privilege, and asks its broker for each file and each action. It turns records into plain
words, which the page (../page) and an export then show as text.
"""

from typing import Any

Json = dict[str, Any]
# What reading a record raises if that has another shape than Paddock writes.
DAMAGED = (ValueError, KeyError, TypeError, AttributeError)
