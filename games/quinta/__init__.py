"""Quinta (Lester Penner, 1989): five in a row, or five captured pairs."""
