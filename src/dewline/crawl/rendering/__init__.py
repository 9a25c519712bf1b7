"""The URL server's end of rendering: which pages are rendered, and what they may request."""
