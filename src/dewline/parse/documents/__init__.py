"""Parsers for PDF and office documents."""
