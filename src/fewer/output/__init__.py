"""What a selection leaves behind: terminal text, the report and C source."""
