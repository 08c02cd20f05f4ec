"""`models.toml`: aliases, routing, prices and what `models list` shows. The project's wins over the user's."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from meridian import schema
from meridian.config import toml
from meridian.config.choices import Effort
from meridian.errors import MeridianError, UsageError, suggest
from meridian.schema import Arg
from meridian.shapes import Json, as_object
from meridian.store.project import Project, user_folder


class Alias(NamedTuple):
    """The keys of `[models.NAME]`."""

    model_id: Annotated[str, Arg("The model that the alias stands for")] = ""
    description: Annotated[str, Arg("What it is good for, shown by `models list`")] = ""
    pinned: Annotated[bool, Arg("List it even where [model_visibility] would hide it")] = False
    provider: Annotated[str, Arg("Instead of model_id: take this provider's newest model that matches")] = ""
    include: Annotated[tuple[str, ...], Arg("Patterns, one of which that model must match")] = ()
    exclude: Annotated[tuple[str, ...], Arg("Patterns that it must not match")] = ()
    match: Annotated[tuple[str, ...], Arg("Patterns, all of which it must match")] = ()
    harness: Annotated[str, Arg("The harness, if not the model's usual one")] = ""
    effort: Annotated[Effort | None, Arg("The reasoning effort, unless a flag or the profile gives one")] = None
    prompting: Annotated[str, Arg("Advice on writing tasks for it, shown by `mars models list`")] = ""

    @property
    def has_rule(self) -> bool:
        """Whether it can pick a model from the catalog."""
        return bool(self.provider or self.include or self.match)


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: Annotated[float, Arg("US dollars for a million input tokens", low=0)]
    output: Annotated[float, Arg("US dollars for a million output tokens", low=0)]
    cached: Annotated[float, Arg("US dollars for a million cached input tokens; else as input", low=0)]
    cache_write: Annotated[
        float | None, Arg("US dollars for a million tokens written to the cache; else 1.25 times input", low=0)
    ] = None

    @property
    def figures(self) -> tuple[float, float, float, float]:
        """All four prices. Anthropic and OpenAI charge a quarter more for what is written to their caches."""
        return self.input, self.output, self.cached, self.input * 1.25 if self.cache_write is None else self.cache_write


class Visibility(NamedTuple):
    """The keys of `[model_visibility]`."""

    include: Annotated[tuple[str, ...], Arg("List only models that match one of these patterns")] = ()
    exclude: Annotated[tuple[str, ...], Arg("Hide models that match one of these patterns")] = ()
    hide_date_variants: Annotated[bool, Arg("Hide dated copies of a model")] = True
    hide_superseded: Annotated[bool, Arg("Hide a model when its family has a newer one")] = True
    max_age_days: Annotated[int, Arg("Hide models older than this; 0 for no limit", low=0)] = 120
    max_input_cost: Annotated[float, Arg("Hide models whose input price is above this; 0 for no limit", low=0)] = 10.0


class Setting(NamedTuple):
    """One value of a file. `source` is `user` or `project`."""

    keys: tuple[str, ...]
    value: Any
    source: str


SECTIONS = ("models", "harness_patterns", "model_visibility", "prices")
_MODEL = schema.Field("model", "str", None, Arg("The model that the alias stands for"))
_PATTERNS = schema.Field("patterns", "list", None, Arg("Patterns of the model names that run on this harness"))


def paths(project: Project) -> dict[str, Path]:
    """The files by source, weakest first."""
    user, own = user_folder() / "models.toml", project.state / "models.toml"
    return {"user": user} if own == user else {"user": user, "project": own}


def stored(project: Project) -> list[Setting]:
    """Every value in the files, checked, weakest first."""
    return [each for source, path in paths(project).items() for each in values_in(toml.load(path), path, source)]


def values_in(document: Json, path: Path, source: str) -> Iterator[Setting]:
    """The values of one parsed file. A wrong key or type is refused with its line."""
    for keys, value in toml_leaves(document):
        try:
            yield Setting(keys, schema.check(field(keys), value, ".".join(keys)), source)
        except UsageError as error:
            raise MeridianError(f"{toml.locate(path, keys)}: {error.cause}", error.next_step) from None


def toml_leaves(table: Json, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yield each value that is not a table, with the keys that lead to it."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from toml_leaves(as_object(table[key]), (*above, key))
        else:
            yield (*above, key), value


def field(keys: tuple[str, ...]) -> schema.Field:
    """The description of a key's value. An unknown key is refused."""
    match keys:
        case ("models", _):
            return _MODEL
        case ("harness_patterns", _):
            return _PATTERNS
        case ("models", _, key):
            record = Alias
        case ("prices", _, key):
            record = Price
        case ("model_visibility", key):
            record = Visibility
        case _ if keys[0] in SECTIONS:
            raise UsageError(
                f"unknown key '{'.'.join(keys)}'",
                'Keys look like models.fast or prices."gpt-5.4".input: a name with a dot in it needs quotes.',
            )
        case _:
            raise UsageError(f"unknown section '{keys[0]}'", suggest(keys[0], SECTIONS))
    fields = {each.name: each for each in schema.fields(record)}
    if key not in fields:
        raise UsageError(f"unknown key '{key}' in [{'.'.join(keys[:-1])}]", suggest(key, fields))
    return fields[key]


def aliases(project: Project) -> dict[str, Alias]:
    """The aliases by name. If both files define one, the project's replaces the user's whole.

    Those of packages and of mars.toml are weaker than both.
    """
    by_file: dict[tuple[str, str], Json] = {}
    for keys, value, source in stored(project):
        if keys[0] == "models":
            name, *rest = keys[1:]
            key = rest[0] if rest else "model_id"
            by_file.setdefault((source, name), {})[key] = value
    own = {name: Alias(**values) for (_, name), values in by_file.items()}
    if not os.path.exists(project.root / "mars.toml"):
        return own
    from meridian.catalog import packaged

    return packaged.aliases(project.root) | own


def table(project: Project, *keys: str) -> Json:
    """The values directly under a table, those of the strongest file first."""
    values: Json = {}
    for setting in sorted(stored(project), key=lambda each: each.source == "user"):
        if setting.keys[:-1] == keys:
            values.setdefault(setting.keys[-1], setting.value)
    return values
