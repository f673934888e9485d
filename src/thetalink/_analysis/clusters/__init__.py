"""Membership, summaries and indicator features of one cut, and assignment of new rows to it."""
