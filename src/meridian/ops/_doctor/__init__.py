"""The checks that `meridian doctor` runs."""
