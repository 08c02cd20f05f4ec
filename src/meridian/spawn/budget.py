"""One budget for a whole tree. Each member appends its running total to the budget's ledger, and reads the others'."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.records.usage import Usage
from meridian.shapes import as_number, as_text
from meridian.spawn.plan import Budget
from meridian.store import files
from meridian.store.journal import Journal
from meridian.store.project import user_folder


class Left(NamedTuple):
    """What remains of the tightest budgets; None where there is no limit."""

    cost: float | None = None
    tokens: int | None = None

    @property
    def spent(self) -> str | None:
        """Which budget has run out, if one has."""
        if self.cost is not None and self.cost <= 0:
            return "the cost budget of this spawn's tree is spent"
        if self.tokens is not None and self.tokens <= 0:
            return "the token budget of this spawn's tree is spent"
        return None


def ledgers() -> Path:
    return user_folder() / "budgets"


class Ledger:
    def __init__(self, budgets: Sequence[Budget]) -> None:
        self._journals = {budget: Journal(ledgers() / f"{budget.process_tag}.jsonl") for budget in budgets}
        self._offsets = dict.fromkeys(budgets, 0)
        self._totals: dict[Budget, dict[str, tuple[float, float]]] = {budget: {} for budget in budgets}
        self._entered = Usage()

    def enter(self, process_tag: str, usage: Usage) -> None:
        if self._journals and usage != self._entered:
            self._entered = usage
            ledgers().mkdir(mode=0o700, exist_ok=True)
            for journal in self._journals.values():
                journal.append({"mark": process_tag, "cost": usage.cost, "tokens": usage.input + usage.output})

    def left(self) -> Left:
        costs: list[float] = []
        tokens: list[int] = []
        for budget in self._journals:
            totals = self._read(budget)
            if budget.cost is not None:
                costs.append(budget.cost - sum(cost for cost, _ in totals))
            if budget.tokens is not None:
                tokens.append(budget.tokens - int(sum(count for _, count in totals)))
        return Left(min(costs, default=None), min(tokens, default=None))

    def _read(self, budget: Budget) -> list[tuple[float, float]]:
        journal, totals = self._journals[budget], self._totals[budget]
        if files.size(journal.path) > self._offsets[budget]:
            for line in journal.lines(self._offsets[budget]):
                if line.complete:
                    self._offsets[budget], entry = line.end, line.event
                    totals[as_text(entry.get("mark"))] = as_number(entry.get("cost")), as_number(entry.get("tokens"))
        return list(totals.values())
