"""Quick fits before the search, which find out what the data needs.

Each finding changes the dataset, or what models may look at, and leaves a note for the user.
"""
