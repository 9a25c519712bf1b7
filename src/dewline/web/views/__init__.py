"""Rendering of HTML, Markdown, Atom and SVG responses."""
