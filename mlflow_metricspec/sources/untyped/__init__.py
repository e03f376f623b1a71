"""Files whose cells have no type: CSV, Excel and JSON. All tolerance for untidy files is here."""
