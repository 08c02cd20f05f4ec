"""The transcripts that vendors' programs keep themselves. An interactive session prints no events, so we read these."""
