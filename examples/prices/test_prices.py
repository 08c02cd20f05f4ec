import unittest

from prices import total


class TotalTest(unittest.TestCase):
    def test_the_discount_is_taken_off(self):
        self.assertEqual(total([10, 20], 5), 25)
