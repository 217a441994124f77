"""A dependency tree that can be edited, with spaCy's English tags and labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Word:
    position: int
    text: str
    lemma: str
    tag: str  # Penn Treebank
    role: str  # the label of the arc from its head
    head: "Word | None" = field(default=None, repr=False)
    children: list["Word"] = field(default_factory=list, repr=False)

    @property
    def is_noun(self) -> bool:
        return self.tag.startswith("NN")

    @property
    def is_verb(self) -> bool:
        return self.tag.startswith("VB")

    def dependents(self, *roles: str) -> list["Word"]:
        return [child for child in self.children if child.role in roles]

    def ancestry(self) -> Iterator["Word"]:
        """This word, its head, and so on to the root."""
        word: Word | None = self
        while word:
            yield word
            word = word.head

    def with_conjuncts(self) -> list["Word"]:
        """For "cats" in "cats, dogs and birds", all three."""
        words = [self]
        for word in words:
            words += [other for other in word.dependents("conj") if other.is_verb == self.is_verb]
        return words

    def attach(self, head: "Word | None", role: str) -> None:
        if self.head:
            self.head.children.remove(self)
        self.head, self.role = head, role
        if head:
            head.children = sorted([*head.children, self], key=lambda child: child.position)

    def replace(self, ancestor: "Word", role: str) -> None:
        """Take the place and the dependents of `ancestor`, which becomes this word's dependent in `role`."""
        self.attach(ancestor.head, ancestor.role)
        for child in list(ancestor.children):
            child.attach(self, child.role)
        ancestor.attach(self, role)

    def drop(self) -> None:
        """Stay in the tree, and mean nothing."""
        self.tag, self.role = "X", "dropped"
