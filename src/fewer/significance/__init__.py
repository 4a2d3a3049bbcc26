"""The one test of "more than luck": prewhiten, sum in blocks, and flip the blocks' signs."""
