"""The dashboard: one module for each group of pages, with the forms that they post."""
