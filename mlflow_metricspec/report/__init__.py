"""Shows results to people: in the terminal, as Markdown, in a notebook, as pictures, and on an HTML page.

A report is made in two steps, which `reports.py` puts together:

1. The section builders (`verdict`, `metric_tables`, `slice_tables`, `findings`, `gaps`, `board` and `page_sections`)
   turn results into a `Document` of plain text. They are told what to report on, and how much of it to show, by the
   classes in `inputs`. `concerns` gathers the bad news for the top, and `page_header` names the day, data and run.
2. A renderer (`terminal`, `markdown` or `html`) lays the document out and escapes its text. It never sees a result.
   With `bidi`, it keeps right-to-left names in their places.

Beside that, `drawing` makes the pictures, and `files` the files that a run or an `--output` folder holds.
"""
