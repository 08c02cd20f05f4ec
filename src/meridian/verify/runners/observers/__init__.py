"""The code that runs inside a check and writes down what its test runners do. One module for each runner.

The project's own interpreter loads these modules, under another name. So they use only what Python 3.8 has, and
import nothing of Meridian but each other.
"""
