import os

import pytest

from support import program, user
from work_rules.desk import KINDS, Desk


@pytest.fixture
def desk(meridian):
    return Desk(meridian)


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def unprivileged(meridian, monkeypatch):
    """File modes hold for `meridian` as they do for anyone but root."""
    if os.geteuid() == 0:
        drop = "-dac_override,-dac_read_search"
        command = f'{program("setpriv", system=True)} --bounding-set={drop} --inh-caps={drop} "{user.MERIDIAN}"'
        monkeypatch.setattr(user, "MERIDIAN", meridian.script("unprivileged", f'exec {command} "$@"'))
