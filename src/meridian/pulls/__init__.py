"""Pull requests: open one for a piece of work, mend it as CI and reviewers ask, and do both for labelled issues.

`cases` has what is stored. `following` moves one case a step on, and `intake` does so for all the issues with a label.
"""
