"""The code that runs inside a check and writes down what its test runners do. One module for each runner.

These modules are loaded under another name, so they import nothing of Meridian but each other. The project's own
interpreter loads `events`, `for_pytest` and `for_unittest`, which therefore use only what Python 3.8 has.
"""
