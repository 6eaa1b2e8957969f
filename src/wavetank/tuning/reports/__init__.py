"""What a finished search reports."""

SHEET, PAGE, TABLE = "results.csv", "report.html", "selection.json"
