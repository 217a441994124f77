"""Encodes the texts of many dialogues, and keeps what a frozen encoder would only compute again."""

from collections.abc import Sequence

from camvr.backbones.encoders.base import EncodedText, Encoder

_BATCH_SIZE = 64
_MAX_TOKENS = 500_000  # 1.5 GB at a width of 768 in float32


class TextCache:
    """Once full it keeps what it has: in shuffled epochs, evicting would gain nothing."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._rows: dict[str, EncodedText] = {}
        self._tokens = 0

    def __call__(self, texts: Sequence[str]) -> dict[str, EncodedText]:
        """Each text as a batch of one."""
        found = {text: self._rows[text] for text in texts if text in self._rows}
        new = sorted({*texts} - {*found}, key=lambda text: (len(text), text))
        for start in range(0, len(new), _BATCH_SIZE):
            batch = new[start : start + _BATCH_SIZE]
            for text, row in zip(batch, self.encoder.encode_text(batch).rows(), strict=True):
                found[text] = row
                if self._tokens < _MAX_TOKENS:
                    # The summary is a view, which would keep its whole batch alive.
                    self._rows[text] = row._replace(summary=row.summary.clone())
                    self._tokens += row.mask.numel()
        return found
