"""A handler for each kind of part, in a module that is named after the kind.

Its `sections` gets a `Builder` and all the model's parts of that kind, each with its weight.
It asks the builder for the terms that it needs, and gives its own C and tables.
"""
