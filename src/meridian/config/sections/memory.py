"""The project's memory: notes that later spawns are given."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    recall: Annotated[int, Arg("The most notes that go into a new spawn's prompt; 0 for none", low=0)] = 3
    episodes: Annotated[bool, Arg("Whether a spawn that passes its checks or review leaves a note, its episode")] = True
    episode_days: Annotated[int, Arg("The age in days at which an episode is archived", low=1)] = 90
    note_days: Annotated[int, Arg("The age in days at which any other note is archived", low=1)] = 365
