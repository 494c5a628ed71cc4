"""Tables, in which a row is a line. Importing these loads Polars, which takes a while."""
