"""Who may use the server, and how much."""

from dataclasses import dataclass, field
from ipaddress import ip_address

from camvr.plumbing.errors import InputError
from camvr.plumbing.settings import require_at_least

MAX_SEARCHES = 8  # under way or waiting
MAX_ROUNDS, MAX_RESULTS = 50, 100  # of a search
DEFAULT_TOKENS, MODEL_TOKENS = 256, 1024  # of an answer from a model that camvr runs: unless asked, and at most

_VALUES_PER_TURN, _OTHER_VALUES = 40, 20_000  # in a body; the others are for tools' schemas


@dataclass(frozen=True, kw_only=True)
class ServeSettings:
    host: str = "127.0.0.1"
    allow_hosts: tuple[str, ...] = ()  # further names that a Host header may hold
    image_hosts: tuple[str, ...] = ()  # as `host` or `host:port`: where pictures may be fetched from
    api_keys: tuple[str, ...] = field(default=(), repr=False)
    batch_size: int = 32
    batch_tokens: int = 32_768
    queue_size: int = 64
    cache_mb: int = 512
    max_body_mb: int = 20
    max_pixels: int = 25_000_000
    max_turns: int = 2000
    max_pictures: int = 256
    max_turn_pictures: int = 16
    max_characters: int = 100_000
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        require_at_least(self, batch_size=1, batch_tokens=1, max_body_mb=1, max_pixels=1, max_turns=1, max_tokens=1)
        require_at_least(self, queue_size=0, cache_mb=0, max_characters=1, max_pictures=0, max_turn_pictures=0)
        if not all(key.isascii() and key.split() == [key] for key in self.api_keys):
            raise InputError("The API key must be ASCII text with no spaces, and not empty.")
        if wrong := next((name for name in (*self.allow_hosts, *self.image_hosts) if set(name) & set("/@*? ")), None):
            raise InputError(f"'{wrong}' is not a host's name. Write it as example.com.")

    @property
    def has_several_keys(self) -> bool:
        return len(set(self.api_keys)) > 1

    @property
    def max_values(self) -> int:
        return _VALUES_PER_TURN * self.max_turns + _OTHER_VALUES

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"
