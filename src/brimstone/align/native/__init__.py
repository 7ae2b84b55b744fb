"""Our own aligner, a file a stage. `search.py` shows how the stages fit together."""
