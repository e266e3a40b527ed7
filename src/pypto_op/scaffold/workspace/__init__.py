"""The files outside custom/, and the toolkit version that they pin."""
