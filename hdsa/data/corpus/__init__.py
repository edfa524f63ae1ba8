"""From what the user calls a corpus to its splits and labels."""
