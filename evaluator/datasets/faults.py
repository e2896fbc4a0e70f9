"""Gathers every fault of a dataset, so that one run names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from evaluator.messages import Message, Refusal, gettext_noop, message


class Faults(list[Message]):
    def add(self, code: str, template: str, /, **values: str | int | Message) -> None:
        self.append(message(code, template, **values))

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """A refusal inside becomes one more fault."""
        try:
            yield
        except Refusal as refusal:
            self.append(refusal.message)

    def refuse_if_any(self) -> None:
        if lines := list(dict.fromkeys(map(str, self))):
            template = gettext_noop("Nothing was made. Correct these faults (%(count)s):\n%(faults)s")
            raise Refusal("dataset_faults", template, count=len(lines), faults="\n".join(lines))
