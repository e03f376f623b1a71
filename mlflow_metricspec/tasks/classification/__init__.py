"""Binary and multiclass classification: the target is one label for each row."""
