"""A regular package, or the `tests` that Pgx's wheel installs would hide this folder."""
