"""Which elements of the golden each of the kernel's blocks stands for."""
