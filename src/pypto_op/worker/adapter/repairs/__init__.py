"""Where PyPTO's interpreter and a device differ, these change the graph so that it computes what the device does."""
