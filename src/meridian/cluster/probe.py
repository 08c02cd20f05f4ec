"""Say, before a spawn is recorded, whether any node would take it."""

import asyncio
import json
import sys
from datetime import timedelta
from pathlib import Path

from meridian.cluster import directory, exchange, names, server
from meridian.cluster.admission import require_level
from meridian.cluster.directory import Offer
from meridian.config.choices import Level
from meridian.config.sections.cluster import Settings
from meridian.errors import MeridianError, explained, suggest
from meridian.spawn.starting.remote import Placement
from meridian.workspace import git

_HINT_TIMEOUT = timedelta(seconds=3)


async def require_node(root: Path, placement: Placement, level: Level) -> None:
    settings, repository = Settings(**placement.cluster), git.require(root, "--on")
    url = exchange.url_of(repository, settings.remote)
    queue = names.label_queue(placement.label, url)
    client = await server.connect(settings)
    with server.answering(settings):
        if not await directory.pollers(client, queue):
            offers = await directory.offers(client, _HINT_TIMEOUT)
            # A node that is starting may answer on its own queue before it has polled the label's.
            if not any(placement.label in each.labels and names.repository(url) in each.repos for each in offers):
                raise _not_offered(placement.label, url, offers)
        if not (offer := await directory.ask(client, queue)):
            cause = f"no node offers the label '{placement.label}' now: those that did have stopped answering"
            raise MeridianError(cause, "Start one again with `meridian node`, or see `meridian nodes`.")
    require_level(level, offer.max_sandbox, offer.name)
    exchange.require_reachable(repository, settings.remote)


def _not_offered(label: str, url: str, offers: list[Offer]) -> MeridianError:
    start = f"On a machine that should, run `meridian node --server ADDRESS --label {label} --repo GIT_URL`."
    if served := sorted({repo for offer in offers if label in offer.labels for repo in offer.repos}):
        cause = f"no node with the label '{label}' serves the repository {names.repository(url)}"
        return MeridianError(f"{cause}, only {', '.join(served[:10])}", start)
    labels = [each for offer in offers for each in offer.labels]
    return MeridianError(f"no node offers the label '{label}'", suggest(label, labels) if labels else start)


def main() -> None:
    root, placement, level = json.load(sys.stdin)
    try:
        asyncio.run(require_node(Path(root), Placement(*placement), level))
    except (MeridianError, OSError) as caught:
        error = explained(caught)
        print(json.dumps({"cause": error.cause, "next_step": error.next_step}), flush=True)
    else:
        print(json.dumps({"offered": True}), flush=True)


if __name__ == "__main__":
    main()
