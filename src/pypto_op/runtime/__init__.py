"""Worker processes and chips, as the front process sees them. It sends jobs, and receives records."""
