"""Pure decisions on whether a change may land."""
