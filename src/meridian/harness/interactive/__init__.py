"""A module here lets the vendor of the same name be the primary session.

An interactive program prints no events, so each module also reads the transcripts that its program keeps.
"""
