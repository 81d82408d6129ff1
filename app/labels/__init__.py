"""People's labels: changing them, help with them, and spreadsheets."""
