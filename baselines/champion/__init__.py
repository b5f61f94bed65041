"""Networks that play without torch: the champions, and any run of their kind."""
