def total(prices, discount):
    """The sum of the prices, less the discount."""
    return sum(prices) + discount
