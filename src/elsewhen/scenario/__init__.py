"""Scenario files: roles, events and decision rules in YAML, run as one more kind of subject."""
