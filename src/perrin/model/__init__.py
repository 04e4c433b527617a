"""From the text of an equation to a frozen model."""
