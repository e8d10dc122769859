"""Replay buffers: one storage, and several ways to draw from it."""
