"""Results for people: sentences, the terminal, the CSV file and the HTML page."""
