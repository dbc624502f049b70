"""Measuring a repository, and keeping the measurements from run to run."""
