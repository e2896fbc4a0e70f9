from evaluator.plan import Plan
from evaluator.protocols.base import Stage
from evaluator.results import Results


class Progress:
    """Is told how scoring goes. Subclass it to show that."""

    def start(self, stage: Stage, total: int) -> None:
        pass

    def advance(self, utterances: int) -> None:
        pass

    def finish(self, stage: Stage, so_far: Results, plan: Plan) -> None:
        pass
