"""All that imports torch. It runs in child processes, which the front process reaches through `jobs`."""
