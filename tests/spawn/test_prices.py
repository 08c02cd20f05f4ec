import pytest

from support.scripted_model import scripted_model


def test_a_model_is_priced_by_its_full_name_and_one_without_a_price_is_unknown(meridian):
    (meridian.home / ".meridian/models.toml").write_text(
        '[prices]\n"api:big" = {input = 1000, output = 5000}\nbig = {input = 1, output = 1}\n'
    )
    with scripted_model() as server:
        meridian.use("worker", server)
        started = meridian("spawn", "-m", "api:odd", "--max-cost", "1", "-p", "Say hello")
        assert "cannot hold" in started.stdout + started.stderr
        assert "cost unknown" in meridian("spawn", "wait", "p1").stdout
        for command in (("spawn", "show", "p1"), ("spawn", "list", "--all"), ("spawn", "stats"), ("inbox",)):
            shown = meridian(*command).stdout
            assert "unknown" in shown and "$" not in shown
        priced = meridian.run("-m", "api:big", "-p", "Say hello")
    assert (priced["cost_usd"], priced["unpriced"]) == (pytest.approx(0.2), 0)
    assert "Total: $0.2000 + unknown" in meridian("spawn", "tree").stdout
    stats = meridian("spawn", "stats", "--json").json()
    assert (stats["unpriced"], stats["by_model"]["api:odd"]["unpriced"]) == (1, 1)
