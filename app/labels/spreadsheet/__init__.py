"""Labels to and from spreadsheets."""
