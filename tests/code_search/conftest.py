import pytest


@pytest.fixture
def find(meridian):
    """The hits of the real command, which must succeed."""

    def search(*arguments, **options):
        result = meridian("code", "search", "--json", *arguments, **options)
        assert result.exit_code == 0, result.stderr
        return result.json()["results"]

    return search


@pytest.fixture
def shop(meridian):
    """A small project."""
    meridian.write(
        "shop/billing.py",
        '''\
        from shop.ledger import Ledger, post_entry


        class Invoice(Ledger):
            """What a customer owes."""

            def total(self):
                return sum(self.amounts)

            # Rounds half up.
            @audited
            def applyDiscount(self, percent):
                post_entry(self.total() * percent)
        ''',
    )
    meridian.write("shop/ledger.py", "class Ledger:\n    pass\n\n\ndef post_entry(amount):\n    print(amount)\n")
    meridian.write(
        "shop/accounts.py",
        '''\
        def login(user, password):
            """Check the password and start a session."""
            return user.password == password
        ''',
    )
    meridian.write("shop/views.py", "def show(bill):\n    return Invoice(bill), Invoice(bill), Invoice, Invoice\n")
    meridian.write("tests/test_billing.py", "def test_discount():\n    Invoice().applyDiscount(5)  # discount\n")
    meridian.write("NOTES.md", "# Refunds\n\nA refund takes thirty days.\n")
