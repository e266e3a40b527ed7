"""Plain data that passes between the worker, the front process and the reports. No torch."""
