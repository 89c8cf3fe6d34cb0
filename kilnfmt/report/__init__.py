"""Turn the jobs' results into text, JSON and the other formats. Text from a project stays text.

`text/` has a file for each job, `machine/` one for each kind of reader, and `html/` the review as a page.
`review` and `status` hold the wording that several of these share, and `terminal` makes text safe to print.
"""
