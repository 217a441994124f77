"""A batch of whole dialogues, flattened so that training can run each module once over all their turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from camvr.backbones import Exchange
from camvr.data import Dialogue, ImageSource


@dataclass
class Script:
    """Turns are numbered through the batch, by dialogue and then by turn, and so are images."""

    exchanges: list[Exchange] = field(default_factory=list)
    images: list[ImageSource] = field(default_factory=list)
    dialogues: list[range] = field(default_factory=list)  # each one's turns
    views: list[range] = field(default_factory=list)  # for each turn, the images in view
    earlier_views: list[range] = field(default_factory=list)  # for each turn, the images that those replaced
    image_ages: list[int] = field(default_factory=list)  # for each turn, how many turns ago they arrived
    earlier: list[range] = field(default_factory=list)  # for each turn, those before it in its dialogue
    decoded: list[int] = field(default_factory=list)  # the turns that go through the decoder

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue], supervised: Sequence[Sequence[bool]] | None) -> "Script":
        script = cls()
        for row, dialogue in enumerate(dialogues):
            first, view, replaced, arrived = len(script.exchanges), range(0), range(0), 0
            for step, turn in enumerate(dialogue.turns):
                if turn.images:
                    replaced, arrived = view, step
                    view = range(len(script.images), len(script.images) + len(turn.images))
                    script.images += turn.images
                if turn.answers and (not supervised or supervised[row][step]):
                    script.decoded.append(first + step)
                script.exchanges.append(Exchange(dialogue.user_text(step), turn.target))
                script.views.append(view)
                script.earlier_views.append(replaced)
                script.image_ages.append(step - arrived)
                script.earlier.append(range(first, first + step))
            script.dialogues.append(range(first, len(script.exchanges)))
        return script
