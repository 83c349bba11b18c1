"""Tables, plots and progress bars of plain labelled data."""
