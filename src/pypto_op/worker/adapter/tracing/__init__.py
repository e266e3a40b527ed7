"""Following a kernel while PyPTO records it."""
