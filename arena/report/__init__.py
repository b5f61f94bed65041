"""Results for people: tables, spreadsheets, plots and the HTML report."""
