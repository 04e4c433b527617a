"""Tables, plots and HTML from finished results."""
