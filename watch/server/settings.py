"""What the server was started with."""

from dataclasses import dataclass

from .broker import Broker


@dataclass(frozen=True)
class Settings:
    broker: Broker
    page: dict[str, str]
    """The page's files, by name."""
    only_run: str
    """The id of the one run that the link is for, or nothing."""
    is_submitter: bool
    identity: bytes | None
    """The age key of --identity."""
