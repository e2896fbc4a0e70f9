from __future__ import annotations


class Fault(Exception):
    """Something wrong with the bundle. `evaluator.checkpoints.failures` has the sentence for each code."""

    def __init__(self, code: str, **values: object) -> None:
        super().__init__(code)
        self.code, self.values = code, {name: str(value) for name, value in values.items()}
