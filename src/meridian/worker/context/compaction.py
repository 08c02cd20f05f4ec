"""Make a request smaller, by the cheapest stage that is enough. Only the last stage calls the model."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from meridian.text import cut_middle, one_line, quote
from meridian.worker.context.view import View, is_talk
from meridian.worker.context.zones import Zones, characters
from meridian.worker.transcript import Said, Step, Transcript

_SUMMARIZE = (
    "Summarize this conversation for the agent who continues it. Keep every instruction from the user that still "
    "holds, the decisions made and the files concerned. Be brief."
)
_RECAP = "Summarize this conversation in a few lines: what was asked, what was done, and what is still open."


class Compactor(NamedTuple):
    transcript: Transcript
    zones: Zones
    folder: str
    plan: str
    """Where the plan stands, which must outlast the steps that announced it."""
    ask: Callable[[str, str, int], str]

    def usual(self, view: View, upto: int) -> Iterator[tuple[str, View]]:
        """Ever smaller views, in which the entries from `upto` on are untouched."""
        upto = max(upto, view.capped)
        yield "cap", (view := view._replace(capped=upto))
        yield "mask", (view := view._replace(masked=upto))
        yield "prune", (view := view._replace(pruned=upto))
        yield "compress", (view := view._replace(compressed=upto))
        yield "collapse", self._collapse(view, upto)

    def last_resorts(self, view: View) -> Iterator[tuple[str, View]]:
        """Still smaller views, which cost the retrieved code, the latest results or a model's call."""
        end = len(self.transcript.entries)
        yield "prune", (view := view._replace(retrieved=""))
        if summarized := self.summarized(view):
            yield "summary", (view := summarized)
        yield "cap", (view := view._replace(capped=end))
        yield "compress", (view := view._replace(compressed=end))
        yield "mask", (view := view._replace(masked=end))
        yield "collapse", self._collapse(view, end)

    def _collapse(self, view: View, upto: int) -> View:
        steps = [entry for entry in self.transcript.entries[:upto] if isinstance(entry, Step)]
        headlines = [action.headline for step in steps for action in step.actions]
        if not headlines:
            return view
        self.transcript.save("index", "\n".join(headlines) + "\n")
        room = characters(self.zones.history) // 4
        recent = "\n".join(headlines)[-room:].split("\n")
        changed = one_line(", ".join(self.transcript.changed_files), room)
        parts = [
            f"Calls 1 to {len(headlines)} are done. To see the exact result of call N, read {self.folder}/N.txt; "
            f"index.txt there lists them all. The last were:",
            quote("\n".join(recent if len(recent) == len(headlines) else recent[1:])),
            f"Files changed so far:\n{quote(changed)}" if changed else "",
            cut_middle(self.plan, characters(self.zones.plan)),
        ]
        return view._replace(collapsed=upto, digest="\n".join(filter(None, parts)))

    def recap(self) -> str:
        return self.ask(_RECAP, quote("\n".join(self._talk(0, len(self.transcript.entries)))), self.zones.history // 2)

    def _talk(self, start: int, end: int) -> list[str]:
        talk = filter(is_talk, self.transcript.entries[start:end])
        return [f"{'User' if isinstance(entry, Said) else 'Agent'}: {entry.text}" for entry in talk]

    def summarized(self, view: View) -> View | None:
        """With the earlier turns replaced by a summary; None if there are none left to replace."""
        start, upto = max(view.summarized, 1), self.transcript.turn_start
        if upto <= start:
            return None
        lines = self._talk(start, upto)
        self.transcript.save(f"turns-{upto}", "\n\n".join([view.summary, *lines]))
        room = self.zones.history // 2
        summary = self.ask(_SUMMARIZE, quote("\n".join([view.summary, *lines])), room)
        heading = f"A summary of the conversation since; it is whole in {self.folder}/turns-{upto}.txt:"
        return view._replace(summarized=upto, summary=f"{heading}\n{quote(cut_middle(summary, characters(room)))}")
