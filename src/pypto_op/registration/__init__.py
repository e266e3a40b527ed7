"""An operator as a torch operator: the code that `package` ships, and that `verify --full` checks."""
