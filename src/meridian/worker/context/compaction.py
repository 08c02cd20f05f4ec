"""Make a request smaller, by the cheapest stage that is enough. Only the last stage calls the model."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from meridian.text import cut_middle, one_line, quote
from meridian.worker.context.view import View, is_dialogue
from meridian.worker.context.zones import Zones, characters
from meridian.worker.transcript import Step, Transcript, UserMessage

_SUMMARIZE = (
    "Summarize this conversation for the agent who continues it. Keep every instruction from the user that still "
    "holds, the decisions made and the files concerned. Be brief."
)
_RECAP = "Summarize this conversation in a few lines: what was asked, what was done, and what is still open."


class Compactor(NamedTuple):
    """Proposes smaller views of a transcript, each with the name of the stage that made it."""

    transcript: Transcript
    zones: Zones
    folder: str
    """The session's folder, as the model would write it."""
    plan: str
    """The plan and its progress, which the model must still see after the steps are collapsed."""
    ask: Callable[[str, str, int], str]
    """Takes an instruction, material and a limit in tokens; returns the model's answer."""

    def cheap_stages(self, view: View, end_index: int) -> Iterator[tuple[str, View]]:
        """Yield ever smaller views, in which the entries from `end_index` on are untouched."""
        end_index = max(end_index, view.capped)
        view = view._replace(capped=end_index)
        yield "cap", view
        view = view._replace(masked=end_index)
        yield "mask", view
        view = view._replace(pruned=end_index)
        yield "prune", view
        view = view._replace(compressed=end_index)
        yield "compress", view
        yield "collapse", self._collapse(view, end_index)

    def costly_stages(self, view: View) -> Iterator[tuple[str, View]]:
        """Yield still smaller views, which cost the retrieved code, the latest results or a call to the model."""
        end = len(self.transcript.entries)
        view = view._replace(retrieved="")
        yield "prune", view
        if summarized := self.summarized(view):
            view = summarized
            yield "summary", view
        view = view._replace(capped=end)
        yield "cap", view
        view = view._replace(compressed=end)
        yield "compress", view
        view = view._replace(masked=end)
        yield "mask", view
        yield "collapse", self._collapse(view, end)

    def _collapse(self, view: View, end_index: int) -> View:
        """The view with the steps before `end_index` replaced by a list of their calls."""
        steps = [entry for entry in self.transcript.entries[:end_index] if isinstance(entry, Step)]
        headlines = [action.headline for step in steps for action in step.actions]
        if not headlines:
            return view
        self.transcript.save("index", "\n".join(headlines) + "\n")
        room = characters(self.zones.history) // 4
        recent = "\n".join(headlines)[-room:].split("\n")
        if len(recent) < len(headlines):
            recent = recent[1:]  # The cut may have fallen inside this line.
        changed = one_line(", ".join(self.transcript.changed_files), room)
        parts = [
            f"Calls 1 to {len(headlines)} are done. To see the exact result of call N, read {self.folder}/N.txt; "
            f"index.txt there lists them all. The last were:",
            quote("\n".join(recent)),
            f"Files changed so far:\n{quote(changed)}" if changed else "",
            cut_middle(self.plan, characters(self.zones.plan)),
        ]
        return view._replace(collapsed=end_index, digest="\n".join(filter(None, parts)))

    def recap(self) -> str:
        """Have the model summarize the whole conversation for a person."""
        dialogue = self._dialogue(0, len(self.transcript.entries))
        return self.ask(_RECAP, quote("\n".join(dialogue)), self.zones.history // 2)

    def _dialogue(self, start: int, end: int) -> list[str]:
        dialogue = filter(is_dialogue, self.transcript.entries[start:end])
        return [f"{'User' if isinstance(entry, UserMessage) else 'Agent'}: {entry.text}" for entry in dialogue]

    def summarized(self, view: View) -> View | None:
        """The view with the earlier turns replaced by a summary; None if there are none left to replace."""
        start, end_index = max(view.summarized, 1), self.transcript.turn_start
        if end_index <= start:
            return None
        lines = self._dialogue(start, end_index)
        self.transcript.save(f"turns-{end_index}", "\n\n".join([view.summary, *lines]))
        room = self.zones.history // 2
        summary = self.ask(_SUMMARIZE, quote("\n".join([view.summary, *lines])), room)
        heading = f"A summary of the conversation since; it is whole in {self.folder}/turns-{end_index}.txt:"
        return view._replace(summarized=end_index, summary=f"{heading}\n{quote(cut_middle(summary, characters(room)))}")
