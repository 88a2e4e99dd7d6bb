perfdocs_format: 1

# What is stored and published of each log: the lines that were used, the full log, or none.
logs: used
