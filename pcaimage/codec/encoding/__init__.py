"""From pages to a `.pcai` file that keeps the promise that was asked for."""
