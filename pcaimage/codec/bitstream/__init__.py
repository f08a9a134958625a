"""The bytes of a `.pcai` file, but for its score planes: each part, written and read."""
