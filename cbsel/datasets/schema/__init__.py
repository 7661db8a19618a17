"""What the cells of each column mean: learnt from one table, and applied to all later rows."""
