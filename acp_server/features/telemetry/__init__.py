"""OpenTelemetry traces, events and metrics. Nothing here is imported until telemetry is switched on."""
