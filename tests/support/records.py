"""Spawn records written straight to disk, for tests that read history rather than make it."""

from meridian.records import history
from meridian.records.folder import Folder


def finished(project, report=None, *, status="succeeded", prompt=None, **fields):
    """Record the next spawn, with its verdict, and return its id."""
    project.prepare()
    spawn_id = f"p{sum(event['event'] == 'start' for event in history.journal(project).events()) + 1}"
    folder = Folder.of(project, spawn_id)
    folder.path.mkdir(parents=True)
    for path, text in ((folder.report, report), (folder.prompt, prompt)):
        if text is not None:
            path.write_text(text)
    fields = {"model": "claude-sonnet-4-6", "started_at": "2026-03-01T12:00:00Z"} | fields
    history.journal(project).append(history.event("start", spawn_id, **fields))
    history.journal(project).append(history.event("finalize", spawn_id, status=status))
    return spawn_id
