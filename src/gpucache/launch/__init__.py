"""Starts an app with the cache on."""
