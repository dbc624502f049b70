"""Exports OpenTelemetry traces, events and metrics. Start at `builder.py`, which imports the rest once it is on."""
