"""What clicks and keys mean. Only `app` touches a device, and nothing here draws."""
