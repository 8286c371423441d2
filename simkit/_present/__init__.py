"""Results as a reader sees them, for figures and tables alike. Nothing here draws."""
