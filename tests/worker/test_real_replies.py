"""Replies of SmolLM3-3B that once broke the worker, word for word."""

import pytest

PRICES = "def calc(n):\n    return n * 2\n"
CART = "from prices import calc\n\n\ndef total(n):\n    return calc(n) + 1\n"
RENAME = "Rename the function calc to price everywhere it is used."
NATIVE = {"extra_args": ["--protocol=native"]}


@pytest.fixture(autouse=True)
def shop(meridian, model):
    model.parameters = 3_075_098_624
    meridian.write("prices.py", PRICES)
    meridian.write("cart.py", CART)


def test_a_call_in_the_form_of_the_templates_tool_list_is_understood(worker):
    reply = (
        "\n{'type': 'function', 'function': {'name': 'edit_file', 'arguments': "
        "{'path': '/path/to/calc.py', 'old': 'calc', 'new': 'price'}}}"
    )
    (call,) = worker(reply, "Done.", task=RENAME, **NATIVE).of("tool_call")
    assert (call["name"], call["input"]["new"]) == ("edit_file", "price")


def test_imagined_calls_are_no_report_and_the_correction_names_no_path_to_copy(worker, model):
    reply = "\n> read_file('cart.py', 1, 2)\n> read_file('prices.py', 1, 2)\n> write_file('cart.py', 'price(calc(10))')"
    events = worker(reply, "Done.", task=RENAME, **NATIVE)
    first, second = (request["messages"][-1]["content"] for request in model.requests)
    assert events.report == "Done." and "prices.py" in first and ".py" not in second.partition("could not be read")[2]


def test_a_renaming_reaches_every_file_that_holds_the_name(worker, meridian, model):
    prices, cart = (text.replace("calc", "price") for text in (PRICES, CART))
    events = worker(f"\nprices.py:\n```python\n{prices}```", f"\ncart.py:\n```python\n{cart}```", task=RENAME)
    assert [(meridian.root / name).read_text() for name in ("prices.py", "cart.py")] == [prices, cart]
    assert events.report.startswith("Changed prices.py, cart.py.") and "def price" in str(model.requests[1])


def test_a_task_that_names_only_a_function_is_done_in_its_file(worker):
    events = worker(f"```\n{CART.replace('+ 1', '+ 2')}```", task="total() is wrong by one.")
    assert events.report == "Changed cart.py. The worker ran no test on the change."


def test_a_plan_for_a_person_at_an_editor_still_ends_in_the_change(worker, meridian):
    plan = (
        "\n1. Open the prices.py file in a code editor.\n2. Create a new function named half(n).\n"
        "3. Inside the function, define a return statement that returns n divided by 2."
    )
    written = f"```python\n{PRICES}\ndef half(n):\n    return n / 2\n```"
    replies = plan, "It is open.", written, written
    events = worker(*replies, task="Add a function half(n) to prices.py.", extra_args=["--planner=flat"])
    assert "def half" in (meridian.root / "prices.py").read_text() and "needed no further change" in events.report


def test_a_small_model_is_asked_for_a_short_plan_and_may_write_it_in_bold(worker, meridian, model):
    plan = (
        "\n1. **Modify `prices.py` to include a function `half(n)` that returns half of the given number.**\n"
        "2. **Add a new function `is_free(n)` to `cart.py` that checks if the item's price is zero or negative.**"
    )
    written = f"```\n{PRICES}def half(n): return n / 2\n```", f"```\n{CART}def is_free(n): return n <= 0\n```"
    worker(plan, *written, task="Add half(n) to prices.py and is_free(n) to cart.py.", extra_args=["--planner=flat"])
    assert "in 2 steps" in model.requests[0]["messages"][0]["content"]
    assert "half" in (meridian.root / "prices.py").read_text() and "is_free" in (meridian.root / "cart.py").read_text()


def test_a_planners_task_that_wants_tests_too_gets_both_before_its_check_runs(worker, meridian):
    prompt = "In prices.py add a function that halves prices. Write tests for it. Do not edit other code."
    code = f"```python\n{PRICES}\ndef half(n):\n    return n / 2\n```"
    tests = "```python\nfrom prices import half\n\ndef test_half():\n    assert half(2) == 1\n```"
    events = worker(code, tests, task=prompt, checks=["test -f test_prices.py"])
    assert events.report.endswith("2. Wrote test_prices.py. Its tests pass.") and "failing" not in events.report


def test_a_file_that_the_task_names_is_read_before_the_model_can_make_it_up(worker, model):
    reply = "\nI need to read the file prices.py to check for functions. The line is:\n\ndef calculate_price(): "
    worker(reply, task="Now read prices.py and name its function.")
    assert model.results() == [PRICES]
