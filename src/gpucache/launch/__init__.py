"""Turns the cache on: for one app, for a shell, or for a user's Vulkan apps."""
