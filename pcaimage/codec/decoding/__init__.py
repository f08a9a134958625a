"""From the bytes of a `.pcai` file to pixels, in integer arithmetic."""
