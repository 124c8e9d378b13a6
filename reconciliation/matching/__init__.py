"""Our books against the reports.

`sieve` sets aside, in SQL, everything that agrees exactly and on the same day, which is nearly all.
What is left is gathered by attempt with all that either side has on it (`dossiers`), may settle
something that we had open (`settling`), and is then judged (`judging`).
"""
