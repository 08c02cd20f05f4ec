"""A few fixed games of random git. The soak plays many more."""

import pytest

from work_rules.game import Game


@pytest.mark.parametrize("seed", [1, 2])
def test_the_four_rules_hold(meridian, seed):
    game = Game(meridian, seed)
    game.play(steps=10)
    assert game.counts["turns that succeeded"]
