name: csv-stats
description: Count the rows of a CSV file and add up its numeric columns
version: 1.0.0
tags: [csv, data]
license: MIT
side-effects: []
inputs:
  - {name: file, type: string, description: The CSV file, required: true}
  - {name: column, type: array, description: Only these columns}
outputs:
  - {name: rows, type: integer, description: How many rows follow the heading}
  - {name: totals, type: object, description: The sum of each numeric column}
execution:
  script_path: ./scripts/stats.py
tests:
  - name: adds up the numbers
    inputs: {file: sales.csv}
    outputs: {rows: 3, totals: {units: 12, revenue: 420.5}}
  - name: names a column that is not there
    inputs: {file: sales.csv, column: [profit]}
    error: unknown_column
