"""Networks, their files, and the players made of them."""
