"""What clicks and keys mean. Only `app` and `sound` touch a device, and nothing here draws."""
