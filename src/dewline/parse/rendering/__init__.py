"""The parts of Markdown conversion that the indexed text does not need."""
