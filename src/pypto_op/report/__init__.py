"""Views of the records: console text, JSON, JUnit, HTML and plots."""
