"""Move tools between formats, by way of one portable form. Each format supplies a `Converter`."""
