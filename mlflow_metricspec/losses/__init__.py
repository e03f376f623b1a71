"""The rows behind a number: a result's `changes` and `examples`, and `ms.per_row`.

    steps.py      chooses the losses, runs the scan, and fills in the result; read this first
    scans.py      gives each unit of a batch its losses, and keeps the counts and the most extreme units
    units.py      divides a batch into units, and lines up the candidate's with the baseline's
    joint.py      reads a candidate and its baseline from the same batches; the search for weak slices does so too
    numbering.py  numbers the table's rows, so that they keep their numbers when they are dropped or reordered
    spooling.py   gathers the samples of each question through temporary files, if a table streams
    cells.py      turns a cell of any type into short JSON data

A *unit* is a row, a query, a series or a question, and its *loss* is higher when the model served it worse. Each task
says in its `Units` what these are (see tasks/units.py). The rows are read in one further scan after the verdict, since
only then is it known which slices fail a gate. No model is run again for it.
"""
