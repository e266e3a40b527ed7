"""What leaves the workspace: a wheel of torch operators, and a catalogue."""
