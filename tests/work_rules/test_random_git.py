"""A few fixed games of random git. The soak plays many more."""

import pytest

from work_rules.game import Game


@pytest.mark.parametrize(("seed", "steps"), [(1, 3), (2, 10)])
def test_the_four_rules_hold(meridian, seed, steps):
    game = Game(meridian, seed)
    game.play(steps)
    assert game.counts["turns that succeeded"]
