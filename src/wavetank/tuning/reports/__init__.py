"""What a finished search reports. `outcomes` summarises each problem for the CSV `sheet` and the HTML `page`, and
`reader` recovers records from those files for a journal that has none.
"""

SHEET, PAGE, TABLE = "results.csv", "report.html", "selection.json"
